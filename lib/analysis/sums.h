/* The arithmetic that the analyses share: amounts of memory, and differences that stop at zero. */
#pragma once

#include "base/sort.h"

struct amount {
    uint64_t blocks;
    uint64_t bytes;
};

static inline void amount_add(struct amount *sum, uint64_t blocks, uint64_t bytes)
{
    sum->blocks += blocks;
    sum->bytes += bytes;
}

/* How far `bytes` exceeds `base`, or 0 if it does not. */
static inline uint64_t bytes_beyond(uint64_t bytes, uint64_t base)
{
    return bytes > base ? bytes - base : 0;
}

static inline uint64_t absolute_difference(uint64_t one, uint64_t other)
{
    return MAX(one, other) - MIN(one, other);
}
