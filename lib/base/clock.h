/* Reads any of the system's clocks in milliseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/constants.h"

static inline int64_t clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}
