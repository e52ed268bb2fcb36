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

void tally_page_join(struct buffer *blob, const struct tally *tallies, size_t count, const struct heap_row *heaps)
{
    struct buffer columns[TALLY_COLUMNS] = {0};
    uint32_t previous_stack = 0;

    for (const struct tally *tally = tallies; tally < tallies + count; tally++) {
        buffer_put_difference(&columns[TALLY_STACKS], tally->key.stack_id, previous_stack);
        previous_stack = tally->key.stack_id;
        buffer_put_number(&columns[TALLY_THREADS], tally->key.thread);
        buffer_put_number(&columns[TALLY_HEAPS], tally->key.heap);
        buffer_put_number(&columns[TALLY_SIZE_CLASSES], tally->key.size_class);
        buffer_put_number(&columns[TALLY_USES], (uint64_t)tally->key.pool << 1 | tally->key.of_file);
        buffer_put_number(&columns[TALLY_FUNCTIONS], tally->key.function);
        buffer_put_number(&columns[TALLY_ALLOCS], tally->allocs);
        buffer_put_number(&columns[TALLY_BYTES], tally->bytes);
        buffer_put_number(&columns[TALLY_SHORT_LIVED], tally->short_lived);
        buffer_put_number(&columns[TALLY_TIMES], tally->nanoseconds);
        buffer_put_number(&columns[TALLY_LIVE_BLOCKS], tally->live_blocks);
        buffer_put_number(&columns[TALLY_LIVE_BYTES], tally->live_bytes);
        /* A share of an earlier peak is never needed again. */
        bool saved = tally->peak_epoch && tally->peak_epoch == heaps[tally->key.heap].peak_epoch;
        buffer_put_number(&columns[TALLY_PEAKS], saved ? tally->peak_epoch : 0);
        if (saved) {
            buffer_put_number(&columns[TALLY_PEAKS], tally->peak_blocks);
            buffer_put_number(&columns[TALLY_PEAKS], tally->peak_bytes);
        }
    }
    columns_join_and_free(blob, columns, TALLY_COLUMNS);
}

bool tally_page_unpack(struct unpacked_columns *page, struct cursor packed)
{
    return columns_unpack(page, packed, columns_count(packed) > TALLY_FUNCTIONS ? TALLY_COLUMNS : TALLY_FUNCTIONS);
}

bool tally_page_next(struct unpacked_columns *page, const struct heap_row *heaps, size_t heap_count,
                     struct tally *tally)
{
    struct cursor *columns = page->cursors;
    uint64_t heap = cursor_number(&columns[TALLY_HEAPS]);
    uint64_t size_class = cursor_number(&columns[TALLY_SIZE_CLASSES]);
    uint64_t use = cursor_number(&columns[TALLY_USES]);
    uint64_t function =
        cursor_left(&columns[TALLY_FUNCTIONS]) ? cursor_number(&columns[TALLY_FUNCTIONS]) : FUNCTION_UNKNOWN;

    if (heap >= heap_count || use >> 1 >= heap_count || heap > UINT8_MAX || size_class >= SIZE_CLASSES)
        return false;
    tally->key.heap = (uint8_t)heap;
    tally->key.pool = (uint8_t)(use >> 1);
    tally->key.of_file = use & 1;
    tally->key.function = function < FUNCTION_UNKNOWN ? function : FUNCTION_UNKNOWN;
    tally->key.size_class = (uint8_t)size_class;
    tally->key.stack_id = (uint32_t)cursor_difference(&columns[TALLY_STACKS], tally->key.stack_id);
    tally->key.thread = (uint32_t)cursor_number(&columns[TALLY_THREADS]);
    tally->allocs = cursor_number(&columns[TALLY_ALLOCS]);
    tally->bytes = cursor_number(&columns[TALLY_BYTES]);
    tally->short_lived = cursor_number(&columns[TALLY_SHORT_LIVED]);
    tally->nanoseconds = cursor_number(&columns[TALLY_TIMES]);
    tally->live_blocks = cursor_number(&columns[TALLY_LIVE_BLOCKS]);
    tally->live_bytes = cursor_number(&columns[TALLY_LIVE_BYTES]);
    tally->peak_epoch = cursor_number(&columns[TALLY_PEAKS]);
    tally->peak_blocks = tally->peak_epoch ? cursor_number(&columns[TALLY_PEAKS]) : 0;
    tally->peak_bytes = tally->peak_epoch ? cursor_number(&columns[TALLY_PEAKS]) : 0;
    if (tally->peak_epoch != heaps[heap].peak_epoch) {
        tally->peak_blocks = tally->live_blocks;
        tally->peak_bytes = tally->live_bytes;
    }
    return true;
}
