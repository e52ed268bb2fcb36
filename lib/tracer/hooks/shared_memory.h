/* Shared memory outlives its mappings, which may be too brief for the daemon to see. So the tracer says which it is. */
#pragma once

#include "tracer/call.h"

/* Goes after the record of a shared mapping of `descriptor`. Does nothing for an ordinary file, and keeps errno. */
void shared_memory_record(const struct call *call, const void *address, int descriptor);
