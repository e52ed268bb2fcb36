/* Records requests for memory that failed. Every function keeps errno.
 *
 * A pool may throw or abort when its call to malloc fails, so each layer that can have a stack sends its own failure.
 * The daemon keeps the outermost, and works out which failures the program recovered from. */
#pragma once

#include <stddef.h>

#include "tracer/call.h"

/* Call this for an allocation that gave no block. Nothing is sent for a bad argument, or for a size of 0. */
void failures_note_allocation(const struct call *call, size_t size);
void failures_note_mapping(const struct call *call, size_t size, int protection, int flags);
void failures_note_remapping(const struct call *call, size_t size, int flags);
/* Call this for an exception that is about to leave a patched function, as bad_alloc leaves operator new. */
void failures_note_exception(void);
