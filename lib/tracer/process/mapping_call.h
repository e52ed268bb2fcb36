/* The mappings that a program makes, moves and removes through libc's syscall(), by an export or by a patch. */
#pragma once

#include "tracer/call.h"
#include "tracer/process/watched_call.h"

#define MAPPING_SYSTEM_CALLS(X) X(mmap) X(munmap) X(mremap)

static inline bool mapping_call_includes(long number)
{
#define MATCHES(name) || number == SYS_##name
    return false MAPPING_SYSTEM_CALLS(MATCHES);
#undef MATCHES
}

/* Makes the call, and records it as the function of the same name would. */
long mapping_call_run(struct call *call, const struct watched_call *request);
