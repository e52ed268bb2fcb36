/* Writing the jumps of entry patches into code that is running. */
#pragma once

#include "inject/x86_64/loan.h"

/* Stops all the other threads, moves any that stands where a jump will be to its trampoline, and writes the jump of
 * each patch that is not refused. A patch that cannot be written becomes refused. After a failure, none is written. */
bool jumps_write(struct loan *loan, struct wire_patch *patches, size_t count, struct error *error);
