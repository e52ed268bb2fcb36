/* Requests for memory that failed. All of these keep errno.
 *
 * A pool may throw or abort when what it asks of malloc fails, so each layer that can have a stack sends its own
 * failure. The daemon keeps the outermost, and tells which ones the program got over. */
#pragma once

#include <stddef.h>

#include "tracer/call.h"

/* For an allocation that gave no block. Nothing is sent if that was for a bad argument, or for a size of 0. */
void failures_note_allocation(const struct call *call, size_t size);
/* For a call of mmap that failed. */
void failures_note_mapping(const struct call *call, size_t size, int protection, int flags);
/* For a call of mremap that failed. */
void failures_note_remapping(const struct call *call, size_t size, int flags);
/* For an exception that is about to leave a patched function, as bad_alloc leaves operator new. */
void failures_note_exception(void);
