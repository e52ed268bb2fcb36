#include "snapshot/native/unclaimed_memory.h"

uint64_t region_next_written(const struct memory_source *source, const struct source_region *region, uint64_t start,
                             uint64_t end)
{
    uint64_t page = (start - region->start) / source->page_size;
    uint64_t end_page = MIN(howmany(end - region->start, source->page_size), region->states.count * PAGES_PER_STRETCH);

    for (; page < end_page; page = page_states_skip(&region->states, page)) {
        uint8_t state = page_states_get(&region->states, page);

        if (state && (region_kind_is_shared(region->kind) || !(state & PAGE_OF_FILE)))
            return MAX(start, region->start + page * source->page_size);
    }
    return end;
}

uint64_t region_written_end(const struct memory_source *source, const struct source_region *region, uint64_t start,
                            uint64_t end)
{
    while (end > start) {
        uint64_t last_page = MAX((end - 1) / source->page_size * source->page_size, start);

        if (region_next_written(source, region, last_page, end) < end)
            break;
        end = last_page;
    }
    return end;
}

void unclaimed_memory_probe(const struct heap_map *map, const struct memory_source *source, uint64_t alignment,
                            header_probe *probe, void *context)
{
    uint64_t address = 0;

    VECTOR_EACH (region, &source->regions) {
        if (region->kind != REGION_ANONYMOUS && region->kind != REGION_BRK_HEAP)
            continue;
        address = MAX(address, region->start);
        while (address < region->end) {
            uint64_t gap_end = heap_map_next_gap(map, &address, region->end);

            if (address >= gap_end)
                break;
            address = region_next_written(source, region, address, gap_end);
            if (address == gap_end)
                continue;
            uint64_t end = address % alignment ? 0 : probe(context, address);
            address = MAX(end, address + alignment - address % alignment);
        }
    }
}
