/* Which of Python's objects are recorded by default.
 *
 * As under --sample, each thread lays its blocks end to end, and records one if a Poisson point falls in it. But
 * nearly every call must cost next to nothing, so the choice is made before the real function, and passes no hook. */
#pragma once

#include "tracer/call.h"
#include "tracer/python/address_set.h"

/* Bytes, up to and with the next that is sampled. */
extern HIDDEN THREAD_LOCAL uint64_t object_sample_countdown;

ALWAYS_INLINE bool object_sample_skips(size_t footprint)
{
    if (footprint >= object_sample_countdown)
        return false;
    object_sample_countdown -= footprint;
    return true;
}

/* The mean bytes between samples. */
uint64_t object_sample_interval(void);
/* For a block that was not skipped. Returns false for a thread's first, which only starts its countdown. */
bool object_sample_take(void);
/* Call this after the real function. It returns `block`, which may be NULL. The footprint is recorded as the size, or
 * else a quarter of the memory of a list of floats would seem to be free. */
void *object_sample_record(struct call *call, void *block, size_t footprint);

/* These are for a block that is in the set of addresses. The first two go before the real function. */
void object_sample_forget(const struct call *call, const void *block);
void object_sample_begin_move(const struct call *call, const void *block);
void object_sample_end_move(const struct call *call, const void *block, bool has_moved);
