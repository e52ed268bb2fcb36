/* Chooses which of Python's objects are recorded by default.
 *
 * As under --sample, each thread lays its blocks end to end, and records a block if a Poisson point falls in it. Nearly
 * every call must cost next to nothing, so the choice is made before the real function and without hook_begin. */
#pragma once

#include "tracer/call.h"
#include "tracer/python/address_set.h"

/* The bytes that this thread may still allocate, up to and including the next sampled byte. */
extern HIDDEN THREAD_LOCAL uint64_t object_sample_countdown;

ALWAYS_INLINE bool object_sample_skips(size_t footprint)
{
    if (footprint >= object_sample_countdown)
        return false;
    object_sample_countdown -= footprint;
    return true;
}

/* Returns the mean number of bytes between samples. */
uint64_t object_sample_interval(void);
/* Restarts the countdown after a block that was not skipped. Returns false for a thread's first, which is no sample. */
bool object_sample_take(void);
/* Call this after the real function. It returns `block`, which may be NULL. The footprint is recorded as the size, or
 * else a quarter of the memory of a list of floats would seem to be free. */
void *object_sample_record(struct call *call, void *block, size_t footprint);

/* Call this before the real function, for a block in the address set. `type` is WIRE_FREE, or WIRE_RELEASE for a
 * reallocation, which object_sample_end_move ends. */
void object_sample_release(const struct call *call, enum wire_type type, const void *block);
void object_sample_end_move(const struct call *call, const void *block, bool has_moved);
