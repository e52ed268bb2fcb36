/* Takes events in order, and keeps the blocks that they leave live. All zeros is empty. */
#pragma once

#include "store/batch.h"

struct survivor {
    uint64_t number;
    uint64_t address;
    uint64_t size;   /* times its weight */
    uint64_t weight; /* 0 once it is freed */
    uint64_t live_address;
    uint64_t released; /* by trims */
    int64_t ms;
    uint32_t tally;
    uint32_t alignment_shift;
};

struct sieve {
    VECTOR(struct survivor) blocks; /* by number */
    size_t freed;
};

/* Returns false for the free or trim of a block that it was not given. */
bool sieve_apply(struct sieve *sieve, const struct event *event);
/* Takes the freed blocks out of the list. */
void sieve_compact(struct sieve *sieve);
/* Moves the blocks into the batch, as chunks of survivors. */
void sieve_save(struct sieve *sieve, uint32_t process_id, struct batch *batch);

static inline size_t sieve_count(const struct sieve *sieve)
{
    return sieve->blocks.count - sieve->freed;
}

static inline void sieve_deinit(struct sieve *sieve)
{
    VECTOR_FREE(&sieve->blocks);
}
