#include "daemon/inspect/pins.h"

#include <sys/param.h>

#include "daemon/inspect/sorted_blocks.h"
#include "store/inspections.h"

enum { MAX_PINS = 500 };

static void charge(struct resident_log *log, const struct accounts *accounts, uint8_t heap,
                   const struct live_block *block, uint64_t count, uint64_t free_bytes)
{
    struct resident_key key = {RESIDENT_PINNED, heap, accounts_counter_set(accounts, block->counter_set)->key.stack_id};
    struct resident_point *sum = resident_log_sum(log, key, accounts->heaps[heap].name);

    sum->blocks += count;
    sum->bytes += count * block->size;
    sum->resident_bytes += free_bytes;
}

static int compare_pins(const void *left, const void *right)
{
    uint64_t one = ((const struct pin_row *)left)->bytes;
    uint64_t other = ((const struct pin_row *)right)->bytes;

    return (one < other) - (one > other);
}

/* Free pages between two blocks stay with the allocator for as long as both do. The smaller is to blame. */
void pins_find_in_allocators(struct resident_log *log, struct inspected *inspected, const struct areas *areas,
                             int64_t ms)
{
    CLEANUP(sorted_blocks_deinit) struct sorted_blocks sorted_blocks;
    CLEANUP(map_deinit) struct map by_stack = {0};
    VECTOR(struct pin_row) pins = {0};
    const struct live_block *last_blamed = NULL;

    sorted_blocks_outline(&sorted_blocks, inspected->accounts, areas->page_size);
    if (!sorted_blocks.count)
        return;
    for (const struct live_block *below = sorted_blocks.blocks, *above = below + 1;
         above < sorted_blocks.blocks + sorted_blocks.count; above++) {
        uint64_t start = sorted_blocks_block_end(below);
        const struct live_block *blamed = below->size < above->size ? below : above;
        const struct area *area = above->address > start + areas->page_size ? areas_seek(areas, start) : NULL;

        below = sorted_blocks_block_end(above) > start ? above : below;
        if (!area || area == areas->list.items + areas->list.count || area->kind != AREA_ALLOCATOR ||
            above->address >= area->end)
            continue;
        uint32_t stack_id = accounts_counter_set(inspected->accounts, blamed->counter_set)->key.stack_id;
        uint32_t number = map_get(&by_stack, stack_id);
        struct pin_row *pin = number && number <= pins.count ? &pins.items[number - 1] : NULL;

        if (!pin) {
            *(pin = VECTOR_ADD(&pins)) = (struct pin_row){.ms = ms, .stack_id = stack_id};
            map_put(&by_stack, stack_id, (uint32_t)pins.count);
        }
        uint64_t gap = areas_count_resident(areas, start, above->address);
        pin->blocks += blamed != last_blamed;
        pin->bytes += gap;
        charge(log, inspected->accounts, (uint8_t)(area->counter_set - BACKING_COUNTER_SET), blamed,
               blamed != last_blamed, gap);
        last_blamed = blamed;
    }
    if (pins.count)
        qsort(pins.items, pins.count, sizeof *pins.items, compare_pins);
    batch_put_pins(inspected->rows, inspected->process->row.id, pins.items, MIN(pins.count, MAX_PINS));
    VECTOR_FREE(&pins);
}

/* Returns the number of areas for a block that lies in no mapping of a pool's. */
static size_t find_pool_area(const struct areas *areas, const struct live_block *block)
{
    size_t index = block->address ? (size_t)(areas_seek(areas, block->address) - areas->list.items) : SIZE_MAX;
    const struct area *area = index < areas->list.count ? &areas->list.items[index] : NULL;

    return area && area->kind == AREA_POOL && area->start <= block->address ? index : areas->list.count;
}

/* A pool gives a mapping back only when it is empty. So the blocks in each share the blame for the rest, by size. */
void pins_find_in_pool(struct resident_log *log, const struct accounts *accounts, const struct areas *areas,
                       uint8_t heap)
{
    const struct live_set *set = &accounts->states[heap].blocks;
    size_t count = areas->list.count;
    AUTO_FREE uint64_t *used = memory_allocate(count + 1, sizeof *used);
    AUTO_FREE double *free_per_byte = memory_allocate(count + 1, sizeof *free_per_byte);

    if (!set->count)
        return;
    for (const struct live_block *block = set->blocks; block < set->blocks + set->capacity; block++)
        if (block->address)
            used[find_pool_area(areas, block)] += block->size * accounts_weight(accounts, block);
    for (size_t index = 0; index < count; index++) {
        const struct area *area = &areas->list.items[index];
        uint64_t resident = used[index] ? areas_count_resident(areas, area->start, area->end) : 0;

        if (resident > used[index])
            free_per_byte[index] = (double)(resident - used[index]) / (double)used[index];
    }
    for (const struct live_block *block = set->blocks; block < set->blocks + set->capacity; block++) {
        double share = free_per_byte[find_pool_area(areas, block)];
        uint64_t weight = share > 0 ? accounts_weight(accounts, block) : 0;

        if (weight)
            charge(log, accounts, heap, block, weight, (uint64_t)(share * (double)(block->size * weight)));
    }
}
