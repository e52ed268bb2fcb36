/* x86-64's side of wire/cpu.h. */
#pragma once

#include <stdint.h>

#define FILTER_ARCHITECTURE AUDIT_ARCH_X86_64
#define HAVE_OWN_SYSTEM_CALL 1
#define HAVE_TSC 1

static inline __attribute__((always_inline)) long cpu_system_call(long number, const long *arguments)
{
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    long result = number;

    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* Reads the TSC after all earlier instructions have run. RDTSCP would do that too, but not every CPU has it. */
static inline uint64_t wire_tsc(void)
{
    uint32_t low = 0;
    uint32_t high = 0;

    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* Keeps later instructions from running ahead of earlier ones. */
#define cpu_fence() __asm__ volatile("lfence" ::: "memory")
