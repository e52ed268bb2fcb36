#include "store/pages.h"

void stack_page_join(struct buffer *blob, uint32_t first_id, const struct stack_node *nodes, size_t count)
{
    struct buffer columns[STACK_COLUMNS] = {0};

    for (size_t index = 0; index < count; index++) {
        buffer_put_number(&columns[STACK_PARENTS], first_id + index - nodes[index].parent);
        buffer_put_number(&columns[STACK_ADDRESSES], nodes[index].address_id);
    }
    columns_join_and_free(blob, columns, STACK_COLUMNS);
}

bool stack_page_next(struct unpacked_columns *page, uint32_t id, struct stack_node *node)
{
    uint64_t distance = cursor_number(&page->cursors[STACK_PARENTS]);

    node->parent = (uint32_t)(id - distance);
    node->address_id = (uint32_t)cursor_number(&page->cursors[STACK_ADDRESSES]);
    return distance > 0 && distance <= id;
}

void counter_set_page_join(struct buffer *blob, const struct counter_set *counter_sets, size_t count,
                           const struct heap_row *heaps)
{
    struct buffer columns[COUNTER_SET_COLUMNS] = {0};
    uint32_t previous_stack = 0;

    for (const struct counter_set *counter_set = counter_sets; counter_set < counter_sets + count; counter_set++) {
        buffer_put_difference(&columns[COUNTER_SET_STACKS], counter_set->key.stack_id, previous_stack);
        previous_stack = counter_set->key.stack_id;
        buffer_put_number(&columns[COUNTER_SET_THREADS], counter_set->key.thread);
        buffer_put_number(&columns[COUNTER_SET_HEAPS], counter_set->key.heap);
        buffer_put_number(&columns[COUNTER_SET_SIZE_CLASSES], counter_set->key.size_class);
        buffer_put_number(&columns[COUNTER_SET_USES], (uint64_t)counter_set->key.pool << 1 | counter_set->key.of_file);
        buffer_put_number(&columns[COUNTER_SET_FUNCTIONS], counter_set->key.function);
        buffer_put_number(&columns[COUNTER_SET_ALLOCS], counter_set->allocs);
        buffer_put_number(&columns[COUNTER_SET_BYTES], counter_set->bytes);
        buffer_put_number(&columns[COUNTER_SET_SHORT_LIVED], counter_set->short_lived);
        buffer_put_number(&columns[COUNTER_SET_TIMES], counter_set->nanoseconds);
        buffer_put_number(&columns[COUNTER_SET_LIVE_BLOCKS], counter_set->live_blocks);
        buffer_put_number(&columns[COUNTER_SET_LIVE_BYTES], counter_set->live_bytes);
        /* A share of an earlier peak is never needed again. */
        bool saved = counter_set->peak_epoch && counter_set->peak_epoch == heaps[counter_set->key.heap].peak_epoch;
        buffer_put_number(&columns[COUNTER_SET_PEAKS], saved ? counter_set->peak_epoch : 0);
        if (saved) {
            buffer_put_number(&columns[COUNTER_SET_PEAKS], counter_set->peak_blocks);
            buffer_put_number(&columns[COUNTER_SET_PEAKS], counter_set->peak_bytes);
        }
    }
    columns_join_and_free(blob, columns, COUNTER_SET_COLUMNS);
}

bool counter_set_page_unpack(struct unpacked_columns *page, struct cursor packed)
{
    return columns_unpack(page, packed,
                          columns_count(packed) > COUNTER_SET_FUNCTIONS ? COUNTER_SET_COLUMNS : COUNTER_SET_FUNCTIONS);
}

bool counter_set_page_next(struct unpacked_columns *page, const struct heap_row *heaps, size_t heap_count,
                           struct counter_set *counter_set)
{
    struct cursor *columns = page->cursors;
    uint64_t heap = cursor_number(&columns[COUNTER_SET_HEAPS]);
    uint64_t size_class = cursor_number(&columns[COUNTER_SET_SIZE_CLASSES]);
    uint64_t use = cursor_number(&columns[COUNTER_SET_USES]);
    uint64_t function = cursor_left(&columns[COUNTER_SET_FUNCTIONS]) ? cursor_number(&columns[COUNTER_SET_FUNCTIONS])
                                                                     : FUNCTION_UNKNOWN;

    if (heap >= heap_count || use >> 1 >= heap_count || heap > UINT8_MAX || size_class >= SIZE_CLASSES)
        return false;
    counter_set->key.heap = (uint8_t)heap;
    counter_set->key.pool = (uint8_t)(use >> 1);
    counter_set->key.of_file = use & 1;
    counter_set->key.function = function < FUNCTION_UNKNOWN ? function : FUNCTION_UNKNOWN;
    counter_set->key.size_class = (uint8_t)size_class;
    counter_set->key.stack_id = (uint32_t)cursor_difference(&columns[COUNTER_SET_STACKS], counter_set->key.stack_id);
    counter_set->key.thread = (uint32_t)cursor_number(&columns[COUNTER_SET_THREADS]);
    counter_set->allocs = cursor_number(&columns[COUNTER_SET_ALLOCS]);
    counter_set->bytes = cursor_number(&columns[COUNTER_SET_BYTES]);
    counter_set->short_lived = cursor_number(&columns[COUNTER_SET_SHORT_LIVED]);
    counter_set->nanoseconds = cursor_number(&columns[COUNTER_SET_TIMES]);
    counter_set->live_blocks = cursor_number(&columns[COUNTER_SET_LIVE_BLOCKS]);
    counter_set->live_bytes = cursor_number(&columns[COUNTER_SET_LIVE_BYTES]);
    counter_set->peak_epoch = cursor_number(&columns[COUNTER_SET_PEAKS]);
    counter_set->peak_blocks = counter_set->peak_epoch ? cursor_number(&columns[COUNTER_SET_PEAKS]) : 0;
    counter_set->peak_bytes = counter_set->peak_epoch ? cursor_number(&columns[COUNTER_SET_PEAKS]) : 0;
    if (counter_set->peak_epoch != heaps[heap].peak_epoch) {
        counter_set->peak_blocks = counter_set->live_blocks;
        counter_set->peak_bytes = counter_set->live_bytes;
    }
    return true;
}
