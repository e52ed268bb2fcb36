#include "daemon/inspect/resident_series.h"

#include "base/sort.h"
#include "store/tables/memory_history.h"

enum { MAX_PINS = 500 };

typedef VECTOR(struct scan_block) block_list;

/* Charges `free_bytes` to the stack of `count` blocks like this one, and returns that stack's id. */
static uint32_t charge(struct resident_log *log, const struct accounts *accounts, uint8_t heap, struct live_block block,
                       uint64_t count, uint64_t free_bytes)
{
    uint32_t stack_id = accounts_key(accounts, &block)->stack_id;

    resident_log_add(log, (struct resident_key){.kind = RESIDENT_PINNED, .number = heap, .stack_id = stack_id},
                     accounts->heaps[heap].name, (struct resident_point){0, count, count * block.size, free_bytes});
    return stack_id;
}

/* Of the blocks that begin in each page, this lists only the first to begin and the last to end. That is enough to find
 * the gaps that span pages, and takes far less memory than all blocks would. */
static void list_outermost_blocks(block_list *list, const struct accounts *accounts,
                                  const struct block_sources *sources, uint64_t page_size)
{
    CLEANUP(map_deinit) struct map by_page = {0}; /* the index in the list that follows the page's pair */
    size_t kept = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        const struct live_set *set = &accounts->states[heap].blocks;

        for (size_t index = 0; set->count && index < set->capacity; index++) {
            struct scan_block block = as_scan_block(&set->blocks[index]);
            uint32_t after = block.address ? map_get(&by_page, block.address / page_size) : 0;

            if (after && list->items) {
                struct scan_block *pair = &list->items[after - 2];

                if (block.address < pair->address ||
                    (block.address == pair->address && block_contains(sources, &block, pair)))
                    pair[0] = block;
                if (block_end(&block) > block_end(&pair[1]))
                    pair[1] = block;
            } else if (block.address) {
                *VECTOR_ADD(list) = block;
                *VECTOR_ADD(list) = block;
                map_put(&by_page, block.address / page_size, (uint32_t)list->count);
            }
        }
    }
    for (size_t index = 0; index < list->count; index++)
        if (index % 2 == 0 || block_end(&list->items[index]) > block_end(&list->items[kept - 1]))
            list->items[kept++] = list->items[index];
    list->count = kept;
    blocks_sort(sources, list->items, list->count);
}

/* The free pages between two blocks stay with the allocator while both blocks live. The smaller block is blamed. */
void fragmentation_blame_allocators(struct resident_log *log, const struct scan_input *input, struct batch *rows,
                                    int64_t ms)
{
    const struct accounts *accounts = input->accounts;
    const struct address_space *space = &input->space;
    block_list blocks = {0};
    CLEANUP(map_deinit) struct map by_stack = {0}; /* an index in `pins`, plus one */
    VECTOR(struct pin_row) pins = {0};
    const struct scan_block *last_blamed = NULL;

    list_outermost_blocks(&blocks, accounts, &input->sources, space->page_size);
    if (!blocks.items)
        return;
    for (const struct scan_block *below = blocks.items, *above = below + 1; above < blocks.items + blocks.count;
         above++) {
        uint64_t start = block_end(below);
        const struct scan_block *blamed = below->size < above->size ? below : above;
        const struct memory_area *area =
            above->address > start + space->page_size ? address_space_seek(space, start) : NULL;

        if (block_end(above) > start)
            below = above;
        if (!area || area->kind != AREA_ALLOCATOR || above->address >= area->end)
            continue;
        uint64_t gap = address_space_resident(space, start, above->address);
        uint64_t new_blocks = blamed == last_blamed ? 0 : 1;
        uint32_t stack_id = charge(log, accounts, area->heap, as_live_block(blamed), new_blocks, gap);
        struct pin_row *pin = VECTOR_FOR_KEY(&pins, &by_stack, stack_id);
        pin->ms = ms;
        pin->stack_id = stack_id;
        pin->blocks += new_blocks;
        pin->bytes += gap;
        last_blamed = blamed;
    }
    VECTOR_SORT_BY(&pins, bytes, SORT_DESCENDING);
    batch_put_pins(rows, accounts->process_id, pins.items, MIN(pins.count, MAX_PINS));
    VECTOR_FREE(&pins);
    VECTOR_FREE(&blocks);
}

/* Returns the index of the pool's mapping in which the block lies, or the number of areas if there is none. */
static size_t find_pool_area(const struct address_space *space, const struct live_block *block)
{
    const struct memory_area *area = block->address ? address_space_seek(space, block->address) : NULL;
    bool is_inside = area && area->kind == AREA_POOL && area->start <= block->address;

    return is_inside ? (size_t)(area - space->areas.items) : space->areas.count;
}

/* A pool gives a mapping back only when it is empty. So the blocks in each share the blame for the rest, by size. */
void fragmentation_blame_pool(struct resident_log *log, const struct accounts *accounts,
                              const struct address_space *space, uint8_t heap)
{
    const struct live_set *set = &accounts->states[heap].blocks;
    AUTO_FREE uint64_t *used = memory_allocate(space->areas.count + 1, sizeof *used);
    AUTO_FREE double *free_per_byte = memory_allocate(space->areas.count + 1, sizeof *free_per_byte);

    if (!set->count)
        return;
    for (const struct live_block *block = set->blocks; block < set->blocks + set->capacity; block++)
        if (block->address)
            used[find_pool_area(space, block)] += block->size * accounts_weight(accounts, block);
    for (size_t index = 0; index < space->areas.count; index++) {
        const struct memory_area *area = &space->areas.items[index];
        uint64_t resident = used[index] ? address_space_resident(space, area->start, area->end) : 0;

        if (resident > used[index])
            free_per_byte[index] = (double)(resident - used[index]) / (double)used[index];
    }
    for (const struct live_block *block = set->blocks; block < set->blocks + set->capacity; block++) {
        double share = free_per_byte[find_pool_area(space, block)];
        uint64_t weight = share > 0 ? accounts_weight(accounts, block) : 0;

        if (weight)
            charge(log, accounts, heap, *block, weight, (uint64_t)(share * (double)(block->size * weight)));
    }
}
