/* Reads any of the system's clocks. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/constants.h"

/* Returns -1 if the clock cannot be read, as when it is that of a process which has ended. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    return clock_gettime(clock, &now) == 0 ? (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec : -1;
}

static inline int64_t clock_ms(clockid_t clock)
{
    return clock_ns(clock) / NS_PER_MS;
}
