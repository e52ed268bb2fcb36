/* --sample: which allocations are recorded, and which blocks those were.
 *
 * Each thread lays its allocations end to end, and records one if a Poisson point falls in it. Mappings, and what a
 * pool takes, are all recorded, since the daemon needs them to see a pool's blocks go. */
#pragma once

#include "tracer/record/thread.h"

enum { SAMPLER_BUCKET_BITS = 16 };

/* By bucket: which of its places are taken. Most are empty, so most frees look no further. */
extern HIDDEN _Atomic uint8_t sampler_filter[1 << SAMPLER_BUCKET_BITS];

/* For a new session. Called with the lock held. */
void sampler_reset(void);
/* Goes before a thread's first allocation in a session; later calls do nothing. */
void sampler_meet_thread(void);
/* The number of the byte that the next point falls in, from 1. */
uint64_t sampler_draw_gap(uint64_t mean);

/* Whether an allocation is passed over, in the common case. Never true unless the session samples. */
ALWAYS_INLINE bool sampler_skips(const struct call *call, size_t size)
{
    size |= !size;
    if (size >= thread_locals.until_sampled || call->backed_heap)
        return false;
    thread_locals.until_sampled -= size;
    return true;
}

/* For an allocation that sampler_skips did not pass over. `block` is NULL if it will not be recorded after all. */
void sampler_take(const struct call *call, const void *block, size_t size);
void sampler_remember(const struct call *call, const void *block);
bool sampler_forget_slowly(const struct call *call, const void *block);

/* Neighbours share a line of the filter. */
ALWAYS_INLINE size_t sampler_bucket(const void *block)
{
    uintptr_t granule = (uintptr_t)block >> 4;

    return (granule ^ granule >> SAMPLER_BUCKET_BITS) & ((1 << SAMPLER_BUCKET_BITS) - 1);
}

ALWAYS_INLINE bool sampler_may_have(const void *block)
{
    return atomic_load_explicit(&sampler_filter[sampler_bucket(block)], memory_order_relaxed);
}

/* Goes before the real free. Returns whether the block may have been recorded; the daemon ignores one that was not. */
ALWAYS_INLINE bool sampler_forget(const struct call *call, const void *block)
{
    return UNLIKELY(sampler_may_have(block)) && sampler_forget_slowly(call, block);
}
