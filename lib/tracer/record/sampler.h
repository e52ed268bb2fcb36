/* The sampler of --sample: it chooses which allocations are recorded, and remembers their blocks until they are freed.
 *
 * Each thread lays its allocations end to end, and records one if a point of a Poisson process falls in it. Mappings
 * and the backing of pools are always recorded, since the daemon needs them to see a pool's blocks go. */
#pragma once

#include "tracer/record/thread.h"

enum { SAMPLER_BUCKET_BITS = 16 };

/* A bit for each taken place in the hash table of sampled blocks. Most frees find no bit set in their bucket. */
extern HIDDEN _Atomic uint8_t sampler_filter[1 << SAMPLER_BUCKET_BITS];

/* Forgets every block, for a new session. Called with the lock held. */
void sampler_reset(void);
/* Call this before a thread's first allocation in a session. Later calls do nothing. */
void sampler_meet_thread(void);
/* Draws the distance to the next sampled byte, which is at least 1, from an exponential distribution. */
uint64_t sampler_draw_gap(uint64_t mean);

/* Counts an allocation, and returns whether it is left out of the sample. Never true unless the session samples. */
ALWAYS_INLINE bool sampler_skips(const struct call *call, size_t size)
{
    size |= !size; /* counts an empty block as one byte, without a branch */
    if (size >= thread_locals.until_sampled || call->backed_heap)
        return false;
    thread_locals.until_sampled -= size;
    return true;
}

/* Call this when sampler_skips has returned false. `block` is NULL if it will not be recorded after all. */
void sampler_take(const struct call *call, const void *block, size_t size);
void sampler_remember(const struct call *call, const void *block);
bool sampler_forget_slowly(const struct call *call, const void *block);

/* Neighbouring blocks get neighbouring buckets, so that they share a cache line of the filter. */
ALWAYS_INLINE size_t sampler_bucket(const void *block)
{
    uintptr_t granule = (uintptr_t)block >> 4;

    return (granule ^ granule >> SAMPLER_BUCKET_BITS) & ((1 << SAMPLER_BUCKET_BITS) - 1);
}

ALWAYS_INLINE bool sampler_may_have(const void *block)
{
    return atomic_load_explicit(&sampler_filter[sampler_bucket(block)], memory_order_relaxed);
}

/* Call before the real free. Returns whether the block may have been recorded; the daemon ignores one that was not. */
ALWAYS_INLINE bool sampler_forget(const struct call *call, const void *block)
{
    return UNLIKELY(sampler_may_have(block)) && sampler_forget_slowly(call, block);
}
