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

/* What one part of a total holds, and what it held at the total's peak. The total's owner counts its peaks in an epoch,
 * so that a new peak need not visit every part: each saves its share just before it next changes. */
struct peak_share {
    struct amount now;
    struct amount at_peak;
    uint64_t epoch;
};

/* Returns the share of the peak `epoch`, which is the latest. Call this before each change to `now` as well. */
static inline struct amount peak_share_save(struct peak_share *share, uint64_t epoch)
{
    if (share->epoch != epoch)
        *share = (struct peak_share){share->now, share->now, epoch};
    return share->at_peak;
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
