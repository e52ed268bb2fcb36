#include "daemon/snapshots/holder_stacks.h"

#include "base/sort.h"

/* A holder such as an imported package has a hundred thousand stacks, and only the largest say anything. */
enum { MOST_STACKS = 64 };

/* The program may have cut a mapping up, and then only its first piece is known to be that holder's. */
static uint64_t find_held_size(const struct heap_map *map, const struct recorded_blocks *blocks,
                               const struct recorded_block *block)
{
    uint64_t size = block->size;

    if (!blocks->heaps[block->heap].holds_ranges)
        return size;
    uint64_t piece_size = heap_map_size(map, &map->blocks.items[heap_map_find(map, block->address)]);
    return MIN(size, piece_size);
}

void holder_stacks_fill(struct snapshot *snapshot, const struct recorded_blocks *blocks)
{
    size_t holder_count = snapshot->result.holders.count;
    AUTO_FREE struct map *row_numbers = memory_allocate(holder_count, sizeof *row_numbers);

    VECTOR_EACH (block, blocks) {
        uint32_t number = snapshot_holder_at(snapshot, block->address);

        if (!number)
            continue;
        struct holder_row *holder = &snapshot->result.holders.items[number - 1];
        struct holder_stack_row *row =
            VECTOR_FOR_KEY(&holder->stacks, &row_numbers[number - 1], map_key_of_pair(block->heap, block->stack_id));
        uint64_t weight = recorded_blocks_weight(blocks, block);

        row->stack_id = block->stack_id;
        row->heap = block->heap;
        row->blocks += weight;
        row->bytes += weight * find_held_size(&snapshot->map, blocks, block);
    }
    for (size_t index = 0; index < holder_count; index++) {
        struct holder_row *holder = &snapshot->result.holders.items[index];

        map_deinit(&row_numbers[index]);
        VECTOR_SORT_BY(&holder->stacks, bytes, SORT_DESCENDING);
        holder->stacks.count = MIN(holder->stacks.count, MOST_STACKS);
    }
}
