#include "tracer/record/sampler.h"

#include <limits.h>

enum {
    BUCKETS = 1 << SAMPLER_BUCKET_BITS,
    PLACES = 4,
    OVERFLOWED = 1 << PLACES, /* a bit of the filter: every free in this bucket is recorded from then on */
    HEAP_SHIFT = 56,
    WORD_BITS = sizeof(uint64_t) * CHAR_BIT,
    FRACTION_BITS = 24,
    HALF_WORD_BITS = WORD_BITS / 2,
};

#define LN_2_IN_HALF_WORD UINT64_C(2977044472)

_Atomic uint8_t sampler_filter[BUCKETS];
static _Atomic uint64_t (*buckets)[PLACES];

void sampler_reset(void)
{
    if (!session.sample_bytes)
        return;
    if (buckets)
        system_call(SYS_madvise, buckets, BUCKETS * sizeof *buckets, MADV_DONTNEED);
    else
        buckets = system_map(BUCKETS * sizeof *buckets);
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        if (sampler_filter[bucket])
            sampler_filter[bucket] = 0;
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    if (!thread_locals.random)
        thread_locals.random = wire_monotonic_ns() ^ (uint64_t)system_tid() << HALF_WORD_BITS;
    uint64_t value = thread_locals.random += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* -log2 of `fraction` / 2^64, in fixed point. Floating point would raise flags that belong to the program. */
static uint64_t negative_log2(uint64_t fraction)
{
    int zeros = __builtin_clzll(fraction);
    uint64_t mantissa = fraction << zeros >> HALF_WORD_BITS; /* from 1 to 2, with the point after the highest bit */
    uint64_t logarithm = 0;

    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        uint64_t square = mantissa * mantissa;
        uint64_t doubled = square >> (WORD_BITS - 1);

        logarithm = logarithm << 1 | doubled;
        mantissa = square >> (HALF_WORD_BITS - 1 + doubled);
    }
    return ((uint64_t)(zeros + 1) << FRACTION_BITS) - logarithm;
}

uint64_t sampler_draw_gap(uint64_t mean)
{
    unsigned __int128 scaled = (unsigned __int128)mean * (negative_log2(next_random() | 1) * LN_2_IN_HALF_WORD);

    return (uint64_t)(scaled >> (FRACTION_BITS + HALF_WORD_BITS)) + 1;
}

void sampler_meet_thread(void)
{
    if (thread_locals.sampled_generation == session_generation())
        return;
    thread_locals.sampled_generation = session_generation();
    thread_locals.until_sampled = 0;
    thread_locals.random = 0;
    if (session.sample_bytes)
        thread_locals.until_sampled = sampler_draw_gap(session.sample_bytes);
}

void sampler_take(const struct call *call, const void *block, size_t size)
{
    if (!call->backed_heap && size != WIRE_SIZE_OF_BACKING)
        thread_locals.until_sampled = sampler_draw_gap(session.sample_bytes);
    if (block)
        sampler_remember(call, block);
}

/* The key includes the heap, because a pool's block may have the same address as its backing. */
static uint64_t key_of(const struct call *call, const void *block)
{
    return (uintptr_t)block ^ (uint64_t)call->heap << HEAP_SHIFT;
}

/* The key is already in the table if an earlier block at this address was freed without passing a hook. */
void sampler_remember(const struct call *call, const void *block)
{
    size_t bucket = sampler_bucket(block);
    uint64_t key = key_of(call, block);
    unsigned place = buckets && key ? 0 : PLACES;

    for (unsigned other = place; other < PLACES; other++)
        if (buckets[bucket][other] == key)
            return;
    while (place < PLACES && !atomic_compare_exchange_strong(&buckets[bucket][place], &(uint64_t){0}, key))
        place++;
    sampler_filter[bucket] |= (uint8_t)(1 << place);
}

bool sampler_forget_slowly(const struct call *call, const void *block)
{
    size_t bucket = sampler_bucket(block);
    uint64_t key = key_of(call, block);

    for (unsigned place = 0; buckets && key && place < PLACES; place++) {
        if (buckets[bucket][place] != key)
            continue;
        sampler_filter[bucket] &= (uint8_t) ~(1 << place);
        buckets[bucket][place] = 0;
        return true;
    }
    return sampler_filter[bucket] & OVERFLOWED;
}
