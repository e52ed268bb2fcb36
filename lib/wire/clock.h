/* Stamps put the records of all threads in one order, and say when each was made.
 *
 * The tracer stamps a release before the real call, and an allocation after it. The daemon reads the clock, which gives
 * `complete_until`, and then the rings' heads. It merges the records that were stamped up to that reading, since all
 * that they depend on is visible. */
#pragma once

#include <time.h>

#include "base/constants.h"
#include "wire/cpu.h"
#include "wire/region.h"

enum wire_clock {
    WIRE_CLOCK_COUNTER, /* CLOCK_MONOTONIC in nanoseconds, made strictly increasing through the region's counter */
    WIRE_CLOCK_TSC,     /* only where the kernel itself keeps time by it, and so has checked it across CPUs */
};

static inline uint64_t wire_monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t wire_complete_until(struct wire_region *region, enum wire_clock clock)
{
    uint64_t complete_until = clock == WIRE_CLOCK_TSC ? wire_tsc() : atomic_load(&region->counter);

    cpu_fence();
    return complete_until;
}
