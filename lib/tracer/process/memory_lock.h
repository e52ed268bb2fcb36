/* mlockall, applied to the program's memory alone.
 *
 * The kernel counts all of a process's address space against RLIMIT_MEMLOCK, so the tracer's buffers would make the
 * call fail, or become resident if it succeeds. See system_map_file for the mappings that the tracer makes later. */
#pragma once

#include "tracer/system/libc_call.h"

long memory_lock_all(const struct libc_call *call);
