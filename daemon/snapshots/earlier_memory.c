#include "daemon/snapshots/earlier_memory.h"

#include "base/search.h"

void earlier_memory_find(struct earlier_memory *earlier, const struct address_space *space)
{
    VECTOR_EACH (area, &space->areas)
        if (area->kind == AREA_EARLIER)
            *VECTOR_ADD(earlier) = (struct earlier_range){area->start, area->end};
}

/* How many bytes from `start` to `end` are both earlier and resident. */
static uint64_t measure(const struct earlier_memory *earlier, const struct memory_source *source, uint64_t start,
                        uint64_t end)
{
    size_t first = BINARY_SEARCH(index, earlier->count, earlier->items[index].end <= start);
    uint64_t bytes = 0;

    for (size_t index = first; index < earlier->count && earlier->items[index].start < end; index++) {
        uint64_t from = MAX(start, earlier->items[index].start);
        uint64_t to = MIN(end, earlier->items[index].end);

        bytes += to - from < MAYBE_ABSENT_SIZE ? to - from : memory_source_resident(source, from, to);
    }
    return bytes;
}

static uint64_t measure_blocks(const struct earlier_memory *earlier, const struct heap_map *map,
                               const struct memory_source *source)
{
    uint64_t bytes = 0;

    for (size_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];
        uint64_t start = heap_block_address(block);

        if (!block->is_free && block->origin != ORIGIN_GLOBAL && block->origin != ORIGIN_GUESSED)
            bytes += measure(earlier, source, start, start + heap_map_size(map, block));
    }
    return bytes;
}

/* Claims may overlap, and no byte is counted twice. */
static uint64_t measure_claims(const struct earlier_memory *earlier, const struct heap_map *map,
                               const struct memory_source *source)
{
    uint64_t bytes = 0;
    uint64_t done = 0;

    VECTOR_EACH (claim, &map->claims) {
        if (claim->origin == ORIGIN_GLOBAL || claim->origin == ORIGIN_GUESSED || claim->end <= done)
            continue;
        bytes += measure(earlier, source, MAX(done, claim->start), claim->end);
        done = claim->end;
    }
    return bytes;
}

static uint64_t measure_recorded(const struct earlier_memory *earlier, const struct recorded_blocks *blocks,
                                 const struct memory_source *source)
{
    uint64_t bytes = 0;

    VECTOR_EACH (block, blocks) {
        uint64_t start = block->address;

        if (blocks->heaps[block->heap].is_allocator)
            bytes += recorded_blocks_weight(blocks, block) * measure(earlier, source, start, start + block->size);
    }
    return bytes;
}

void earlier_memory_split(const struct earlier_memory *earlier, struct snapshot *snapshot,
                          const struct memory_source *source, const struct recorded_blocks *blocks)
{
    struct snapshot_row *row = &snapshot->result.row;

    row->earlier_live_bytes = 0;
    row->earlier_free_bytes = 0;
    if (!earlier->count)
        return;
    uint64_t live = measure_blocks(earlier, &snapshot->map, source);
    uint64_t claimed = measure_claims(earlier, &snapshot->map, source);
    /* An allocator puts new blocks into earlier memory too, and `rss` counts those with their heap. */
    uint64_t recorded = measure_recorded(earlier, blocks, source);

    row->earlier_live_bytes = live - MIN(live, recorded);
    row->earlier_free_bytes = claimed - MIN(claimed, live);
}
