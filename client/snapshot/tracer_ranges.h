/* A process that is or was recorded has the tracer's buffers in it, which are not the program's memory. The tracer
 * lists them in a variable, whose address only its daemon is told. Without a daemon, the tracer's symbols lead there.
 */
#pragma once

#include <stdint.h>

/* Returns the address for scan_target's `tracer_ranges`, or 0 if the process has no tracer or that was stripped. */
uint64_t tracer_ranges_find(int32_t pid);
