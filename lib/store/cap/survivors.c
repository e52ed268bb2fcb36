#include "store/cap/survivors.h"

#include "store/batch_encoding.h"

enum { SURVIVORS_PER_CHUNK = 1 << 14 };

bool survivors_apply(struct block_table *survivors, const struct event *event)
{
    if (event->kind == EVENT_ALLOCATE) {
        *(struct survivor *)block_table_add(survivors, event->block) = (struct survivor){
            .address = event->address,
            .size = event->size,
            .weight = event->weight,
            .live_address = event->address,
            .ms = event->ms,
            .counter_set = event->counter_set,
            .alignment_shift = event->alignment_shift,
        };
        return true;
    }
    if (event->kind == EVENT_FREE)
        return block_table_remove(survivors, event->block);
    struct survivor *block = block_table_find(survivors, event->block);
    if (!block)
        return false;
    block->live_address = MAX(block->live_address, event->address);
    block->released += event->size;
    return true;
}

static void save_chunk(const struct survivor *blocks, const uint64_t *numbers, size_t count, uint32_t process_id,
                       struct batch *batch)
{
    CLEANUP(chunk_writer_deinit) struct chunk_writer chunk = {.now.blocks = numbers[0]};
    CLEANUP(buffer_deinit) struct buffer blob = {0};

    for (size_t index = 0; index < count; index++) {
        const struct survivor *block = &blocks[index];

        chunk_put_allocation(&chunk, block->ms, block->counter_set, block->address, block->size);
        chunk_put_weight(&chunk, block->weight);
        chunk_put_block_number(&chunk, numbers[index]);
        if (block->alignment_shift)
            chunk_put_detail(&chunk, block->alignment_shift);
        if (block->released || block->live_address != block->address)
            chunk_put_trim(&chunk, block->ms, numbers[index], block->live_address, block->released);
    }
    columns_join(&blob, chunk.columns, CHUNK_COLUMNS);
    PUT(batch, PUT_SURVIVOR_CHUNK, NUMBER(process_id), NUMBER(numbers[0]), NUMBER(chunk.now.blocks),
        NUMBER(chunk.now.ms), NUMBER(count), COLUMNS(blob));
}

void survivors_save(struct block_table *survivors, uint32_t process_id, struct batch *batch)
{
    const struct survivor *blocks = survivors->all.items;

    block_table_compact(survivors);
    for (size_t first = 0; first < survivors->count; first += SURVIVORS_PER_CHUNK)
        save_chunk(blocks + first, survivors->numbers.items + first, MIN(survivors->count - first, SURVIVORS_PER_CHUNK),
                   process_id, batch);
    block_table_clear(survivors);
}
