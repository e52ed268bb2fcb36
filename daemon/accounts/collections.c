#include "daemon/accounts/collections.h"

/* The bytes that a stack needs for a row double as rows are added, which bounds the table whatever the program does. */
enum { FIRST_LEAST_BYTES = 1024, ROWS_PER_DOUBLING = 512, MOST_DOUBLINGS = 52 };

void collections_deinit(struct collections *collections)
{
    VECTOR_FREE(&collections->stacks);
    map_deinit(&collections->numbers);
    VECTOR_FREE(&collections->changed);
}

static bool deserves_row(const struct collections *collections, uint64_t bytes)
{
    uint32_t doublings = MIN(collections->stored_count / ROWS_PER_DOUBLING, MOST_DOUBLINGS);

    return bytes >= (uint64_t)FIRST_LEAST_BYTES << doublings;
}

void collections_note_free(struct collections *collections, const struct counter_set_key *key, uint64_t blocks,
                           uint64_t size)
{
    uint32_t index = map_number(&collections->numbers, map_key_of_pair(key->stack_id, key->heap)) - 1;
    struct collected_stack *stack = VECTOR_AT(&collections->stacks, index);

    stack->row.stack_id = key->stack_id;
    stack->row.heap = key->heap;
    stack->row.blocks += blocks;
    stack->row.bytes += blocks * size;
    if (!stack->is_stored && deserves_row(collections, stack->row.bytes)) {
        stack->is_stored = true;
        collections->stored_count++;
    }
    if (stack->is_stored && !stack->has_changed) {
        stack->has_changed = true;
        *VECTOR_ADD(&collections->changed) = index;
    }
}

void collections_save(struct collections *collections, const struct heap_row *heaps, struct batch *batch)
{
    VECTOR_EACH (index, &collections->changed) {
        struct collected_stack *stack = &collections->stacks.items[*index];

        batch_put_collected(batch, heaps->process_id, heaps[stack->row.heap].name, &stack->row);
        stack->has_changed = false;
    }
    collections->changed.count = 0;
}
