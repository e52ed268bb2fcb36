/* Stamps put the records of all threads in one order, and say when each was made.
 *
 * The tracer stamps a release before the real call, and an allocation after it. The daemon reads the horizon, then the
 * rings' heads, and merges the records stamped up to the horizon: whatever they depend on is then visible. */
#pragma once

#include <time.h>

#include "wire/region.h"

enum wire_clock {
    WIRE_CLOCK_COUNTER, /* CLOCK_MONOTONIC in nanoseconds, made strictly increasing through the region's counter */
    WIRE_CLOCK_TSC,     /* only where the kernel itself keeps time by it, and so has checked it across CPUs */
};

static inline uint64_t wire_monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Read after all earlier instructions have run. 0 where there is no TSC. Not every CPU has RDTSCP. */
static inline uint64_t wire_tsc(void)
{
#ifdef __x86_64__
    uint32_t low = 0;
    uint32_t high = 0;

    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
#else
    return 0;
#endif
}

static inline uint64_t wire_horizon(struct wire_region *region, enum wire_clock clock)
{
    uint64_t horizon = clock == WIRE_CLOCK_TSC ? wire_tsc() : atomic_load(&region->counter);

#ifdef __x86_64__
    __asm__ volatile("lfence" ::: "memory");
#endif
    return horizon;
}
