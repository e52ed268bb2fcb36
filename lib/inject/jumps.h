/* Writing the jumps of entry patches into code that is running. */
#pragma once

#include "inject/borrowed_thread.h"

/* Stops all the other threads, moves any that stands where a jump will be into the trampoline, and writes the jump of
 * each patch that is not refused. A patch that cannot be written becomes refused. On failure, no jump is written. */
bool jumps_write(struct borrowed_thread *thread, struct wire_patch *patches, size_t count, struct error *error);
