#include "snapshot/source/page_cache.h"

#include <string.h>

static uint64_t next_batch_size(const struct cache_slot *neighbour)
{
    return (uint64_t)MIN(2 * neighbour->batch, CACHE_MOST_LINES_AT_ONCE) * CACHE_LINE_SIZE;
}

struct cache_batch page_cache_plan(struct page_cache *cache, uint64_t address, uint64_t lowest, uint64_t end)
{
    uint64_t line = address - address % CACHE_LINE_SIZE;
    struct cache_batch batch = {.start = line, .end = line + CACHE_LINE_SIZE};
    int below = page_cache_find(cache, line - 1);
    int above = page_cache_find(cache, batch.end);

    if (below >= 0 && above < 0)
        batch.end = line + MIN(next_batch_size(&cache->slots[below]), end - line);
    else if (above >= 0 && below < 0)
        batch.start = batch.end - MIN(next_batch_size(&cache->slots[above]), batch.end - lowest);
    size_t count = (batch.end - batch.start) / CACHE_LINE_SIZE;
    if (cache->next_slot + count > CACHE_SLOTS - cache->unused_slots)
        cache->next_slot = 0;
    batch.bytes = (uint8_t *)cache->lines + cache->next_slot * CACHE_LINE_SIZE;
    cache->next_slot += count;
    return batch;
}

void page_cache_add(struct page_cache *cache, const struct cache_batch *batch, uint64_t start, uint64_t end,
                    bool is_written)
{
    size_t first_slot = (size_t)(batch->bytes - (uint8_t *)cache->lines) / CACHE_LINE_SIZE;
    uint8_t count = (uint8_t)((batch->end - batch->start) / CACHE_LINE_SIZE);

    for (uint64_t line = start; line < end; line += CACHE_LINE_SIZE) {
        uint64_t tag = line | (CACHE_LINE_SIZE - 1);
        size_t slot = first_slot + (line - batch->start) / CACHE_LINE_SIZE;
        uint16_t *bucket = cache->buckets[page_cache_bucket(tag)];

        cache->slots[slot] = (struct cache_slot){tag, count, is_written};
        bucket[1] = bucket[0];
        bucket[0] = (uint16_t)slot;
    }
}

void page_cache_clear(struct page_cache *cache)
{
    memset(cache->slots, 0, sizeof cache->slots);
    cache->next_slot = 0;
}
