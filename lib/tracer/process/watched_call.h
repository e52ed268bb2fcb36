/* The calls of libc's that change what the tracer may do or that end a process image, and mappings that are made
 * through syscall(). The program reaches them through an export or a patch, and both ways lead here. */
#pragma once

#include "tracer/call.h"
#include "tracer/system/libc_call.h"

#define WATCHED_CALL_MATCHES(name) || number == SYS_##name

static inline bool watched_call_includes(long number)
{
    return false WATCHED_SYSTEM_CALLS(WATCHED_CALL_MATCHES);
}

static inline bool watched_call_is_mapping(long number)
{
    return false MAPPING_SYSTEM_CALLS(WATCHED_CALL_MATCHES);
}

/* Makes the call, with the tracer's work before and after it. For a function that returns an int, only those bits of
 * the result mean anything. */
long watched_call_run(const struct libc_call *call);
/* Makes a mapping call, and records it as the hook of the same name would. */
long watched_call_run_mapping(struct call *call, const struct libc_call *request);
