/* A system call that passes through no function of libc's, for the tracer and the code that it shares.
 *
 * A program or a sanitizer may replace libc's `syscall`, and its replacement may not be ready when the tracer starts.
 * The tracer also exports that name itself. Like libc's, this returns -1 and sets errno on failure. */
#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__aarch64__)
#define HAVE_OWN_SYSTEM_CALL 1
#endif

enum { SYSTEM_CALL_ARGUMENTS = 6, SYSTEM_CALL_MAX_ERRNO = 4095 };

static inline __attribute__((always_inline)) long system_call_with(long number, const long *arguments)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    long result = number;

    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = arguments[0];
    register long x1 __asm__("x1") = arguments[1];
    register long x2 __asm__("x2") = arguments[2];
    register long x3 __asm__("x3") = arguments[3];
    register long x4 __asm__("x4") = arguments[4];
    register long x5 __asm__("x5") = arguments[5];

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    long result = x0;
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

/* The same, unless a seccomp filter of the program's forbids it; see tracer/system/installed_filters.h. */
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
