/* A system call that passes through no function of libc's, for the tracer and the code that it shares.
 *
 * A program or a sanitizer may replace libc's `syscall`, and its replacement may not be ready when the tracer starts.
 * The tracer also exports that name itself. Like libc's, this returns -1 and sets errno on failure. */
#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire/cpu.h"

enum { SYSTEM_CALL_ARGUMENTS = 6, SYSTEM_CALL_MAX_ERRNO = 4095 };

static inline __attribute__((always_inline)) long system_call_with(long number, const long *arguments)
{
#ifdef HAVE_OWN_SYSTEM_CALL
    long result = cpu_system_call(number, arguments);
#else
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);

    if (result == -1)
        result = -errno;
#endif
    if (result >= 0 || result < -SYSTEM_CALL_MAX_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

/* Like system_call_with, unless the program's seccomp filters forbid the call; see installed_filters.h. */
long system_call_filtered(long number, const long *arguments);

#ifdef IN_TRACER
#define SYSTEM_CALL_FUNCTION system_call_filtered
#else
#define SYSTEM_CALL_FUNCTION system_call_with
#endif

#define SYSTEM_CALL_PADDED(number, first, second, third, fourth, fifth, sixth, ...)                           \
    SYSTEM_CALL_FUNCTION(number, (const long[]){(long)(first), (long)(second), (long)(third), (long)(fourth), \
                                                (long)(fifth), (long)(sixth)})

/* system_call(SYS_name, arguments...). Those that are left out are 0. */
#ifndef __clang_analyzer__
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#else
/* The analyser would not see that the kernel writes through a pointer that has become a number. */
#define system_call(...) syscall(__VA_ARGS__)
#endif
