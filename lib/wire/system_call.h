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

static inline __attribute__((always_inline)) long system_call_with(long number, long first, long second, long third,
                                                                   long fourth, long fifth, long sixth)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = sixth;
    long result = number;

    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    register long x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = sixth;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    long result = x0;
#else
    long result = syscall(number, first, second, third, fourth, fifth, sixth);

    if (result == -1)
        result = -errno;
#endif
    if (result >= 0 || result < -SYSTEM_CALL_MAX_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

#define SYSTEM_CALL_PADDED(number, first, second, third, fourth, fifth, sixth, ...) \
    system_call_with(number, (long)(first), (long)(second), (long)(third), (long)(fourth), (long)(fifth), (long)(sixth))

/* system_call(SYS_name, arguments...). Those that are left out are 0. */
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
