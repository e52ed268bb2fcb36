/* A cache of the target's memory, in lines of 4 KiB. A miss next to a line that is cached continues a sweep, and reads
 * twice as much as the sweep's last miss did. Any other miss reads one line.
 *
 * The lines lie in a ring, so that one read can fill many and the oldest go first. A hash table only suggests where a
 * line is, and the slot's own number decides, so nothing has to be removed from the table. */
#pragma once

#include "base/compiler.h"

enum {
    CACHE_LINE_SIZE = 1 << 12,
    CACHE_SLOTS = 1 << 11,
    CACHE_BUCKET_BITS = 14,
    CACHE_MOST_LINES_AT_ONCE = 64,
    CACHE_FEWEST_SLOTS = 1 << 8
};

struct cache_slot {
    uint64_t tag;    /* the line's last address, or 0 if the slot is empty */
    uint8_t batch;   /* how many lines were read with it */
    bool is_written; /* the process has written to its page */
};

/* All zeros is empty. */
struct page_cache {
    uint8_t lines[CACHE_SLOTS][CACHE_LINE_SIZE];
    struct cache_slot slots[CACHE_SLOTS];
    uint16_t buckets[1 << CACHE_BUCKET_BITS][2]; /* the two latest slots for a hash */
    size_t next_slot;
    size_t unused_slots; /* so many at the end stay untouched, and cost no memory */
};

/* Whole lines that are about to be read into the cache. */
struct cache_batch {
    uint64_t start;
    uint64_t end;
    uint8_t *bytes;
};

static inline size_t page_cache_bucket(uint64_t tag)
{
    return tag / CACHE_LINE_SIZE * UINT64_C(0x9e3779b97f4a7c15) >> (sizeof tag * CHAR_BIT - CACHE_BUCKET_BITS);
}

/* Returns the slot that has the line with `address`, or -1. */
static inline int page_cache_find(const struct page_cache *cache, uint64_t address)
{
    uint64_t tag = address | (CACHE_LINE_SIZE - 1);
    const uint16_t *bucket = cache->buckets[page_cache_bucket(tag)];

    if (LIKELY(cache->slots[bucket[0]].tag == tag))
        return bucket[0];
    return cache->slots[bucket[1]].tag == tag ? bucket[1] : -1;
}

/* Chooses what to read for a miss at `address`, from `lowest` up to `end`, and makes room for it. */
struct cache_batch page_cache_plan(struct page_cache *cache, uint64_t address, uint64_t lowest, uint64_t end);
/* Says that the batch's lines from `start` up to `end` have been read. Every line of a batch needs this. */
void page_cache_add(struct page_cache *cache, const struct cache_batch *batch, uint64_t start, uint64_t end,
                    bool is_written);
void page_cache_clear(struct page_cache *cache);
