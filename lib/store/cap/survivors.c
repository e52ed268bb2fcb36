#include "store/cap/survivors.h"

#include <sys/param.h>

#include "store/batch_encoding.h"

enum { LEAST_COMPACTED = 1 << 14, SURVIVORS_PER_CHUNK = 1 << 14 };

void survivor_filter_compact(struct survivor_filter *survivor_filter)
{
    size_t kept = 0;

    VECTOR_EACH (block, &survivor_filter->blocks)
        if (block->weight)
            survivor_filter->blocks.items[kept++] = *block;
    survivor_filter->blocks.count = kept;
    survivor_filter->freed = 0;
}

/* Most blocks die young, before a compaction has put gaps among the numbers that follow theirs. */
static struct survivor *find_block(const struct survivor_filter *survivor_filter, uint64_t number)
{
    struct survivor *blocks = survivor_filter->blocks.items;
    size_t high = survivor_filter->blocks.count;

    if (!high || number > blocks[high - 1].number)
        return NULL;
    size_t low = high - 1 - MIN(blocks[high - 1].number - number, high - 1);
    while (blocks[low].number < number && low + 1 < high) {
        size_t middle = low + (high - low) / 2;

        *(blocks[middle].number <= number ? &low : &high) = middle;
    }
    return blocks[low].number == number && blocks[low].weight ? &blocks[low] : NULL;
}

bool survivor_filter_apply(struct survivor_filter *survivor_filter, const struct event *event)
{
    if (event->kind == EVENT_ALLOCATE) {
        if (survivor_filter->freed >= LEAST_COMPACTED &&
            survivor_filter->freed > survivor_filter_count(survivor_filter))
            survivor_filter_compact(survivor_filter);
        VECTOR_RESERVE(&survivor_filter->blocks, survivor_filter->blocks.count + 1);
        survivor_filter->blocks.items[survivor_filter->blocks.count++] = (struct survivor){
            .number = event->block,
            .address = event->address,
            .size = event->size,
            .weight = event->weight,
            .live_address = event->address,
            .ms = event->ms,
            .counter_set = event->counter_set,
            .alignment_shift = event->alignment ? (uint32_t)__builtin_ctzll(event->alignment) : 0,
        };
        return true;
    }
    struct survivor *block = find_block(survivor_filter, event->block);
    if (block && event->kind == EVENT_FREE) {
        block->weight = 0;
        survivor_filter->freed++;
    } else if (block) {
        block->live_address = MAX(block->live_address, event->address);
        block->released += event->size;
    }
    return block;
}

static void save_chunk(const struct survivor *blocks, size_t count, uint32_t process_id, struct batch *batch)
{
    CLEANUP(chunk_writer_deinit) struct chunk_writer chunk = {.now.blocks = blocks->number};
    CLEANUP(buffer_deinit) struct buffer blob = {0};

    for (const struct survivor *block = blocks; block < blocks + count; block++) {
        chunk_put_allocation(&chunk, block->ms, block->counter_set, block->address, block->size);
        chunk_put_weight(&chunk, block->weight);
        chunk_put_number(&chunk, block->number);
        if (block->alignment_shift)
            chunk_put_detail(&chunk, block->alignment_shift);
        if (block->released || block->live_address != block->address)
            chunk_put_trim(&chunk, block->ms, block->number, block->live_address, block->released);
    }
    columns_join(&blob, chunk.columns, CHUNK_COLUMNS);
    PUT(batch, PUT_SURVIVOR_CHUNK, NUMBER(process_id), NUMBER(blocks->number), NUMBER(chunk.now.blocks),
        NUMBER(chunk.now.ms), NUMBER(count), COLUMNS(blob));
}

void survivor_filter_save(struct survivor_filter *survivor_filter, uint32_t process_id, struct batch *batch)
{
    survivor_filter_compact(survivor_filter);
    for (size_t first = 0; first < survivor_filter->blocks.count; first += SURVIVORS_PER_CHUNK)
        save_chunk(survivor_filter->blocks.items + first,
                   MIN(survivor_filter->blocks.count - first, SURVIVORS_PER_CHUNK), process_id, batch);
    survivor_filter->blocks.count = 0;
}
