#include "store/format/event_chunk.h"

#include <limits.h>

void chunk_put_block_number(struct chunk_writer *writer, uint64_t block)
{
    if (block < writer->now.blocks)
        return;
    chunk_put_optional(writer, CHUNK_SKIPS, CHUNK_DISTANCES, block + 1 - writer->now.blocks);
    writer->now.blocks = block + 1;
}

void chunk_put_trim(struct chunk_writer *writer, int64_t ms, uint64_t block, uint64_t address, uint64_t released)
{
    chunk_put_kind(writer, EVENT_TRIM, ms);
    buffer_put_number(&writer->columns[CHUNK_DISTANCES], writer->now.blocks - block);
    buffer_put_number(&writer->columns[CHUNK_SIZES], released);
    buffer_put_difference(&writer->columns[CHUNK_ADDRESSES], address, writer->now.address);
    writer->now.address = address;
}

void chunk_start_next(struct chunk_writer *writer)
{
    for (size_t index = 0; index < CHUNK_COLUMNS; index++)
        writer->columns[index].count = 0;
    writer->now = (struct chunk_position){.events = writer->now.events, .blocks = writer->now.blocks};
    writer->first = writer->now;
}

void chunk_writer_deinit(struct chunk_writer *writer)
{
    for (size_t index = 0; index < CHUNK_COLUMNS; index++)
        buffer_deinit(&writer->columns[index]);
}

bool chunk_next(struct unpacked_columns *chunk, struct chunk_position *position, struct event *event)
{
    struct cursor *columns = chunk->cursors;
    uint64_t kind = cursor_number(&columns[CHUNK_KINDS]);

    if (kind & CHUNK_TIME_MOVES)
        position->ms = (int64_t)((uint64_t)position->ms + cursor_number(&columns[CHUNK_TIMES]));
    uint64_t detail = kind & CHUNK_HAS_DETAIL ? cursor_number(&columns[CHUNK_DETAILS]) : 0;
    uint64_t weight = kind & CHUNK_HAS_WEIGHT ? cursor_number(&columns[CHUNK_WEIGHTS]) : 1;
    if (kind & CHUNK_SKIPS)
        position->blocks += cursor_number(&columns[CHUNK_DISTANCES]);
    kind &= ~(uint64_t)(CHUNK_TIME_MOVES | CHUNK_HAS_DETAIL | CHUNK_HAS_WEIGHT | CHUNK_SKIPS);
    if (kind >= EVENT_KINDS || !weight)
        return false;
    position->events++;
    *event = (struct event){.kind = (enum event_kind)kind, .ms = position->ms, .weight = weight};
    if (kind == EVENT_ALLOCATE) {
        position->counter_set = (uint32_t)cursor_difference(&columns[CHUNK_COUNTER_SETS], position->counter_set);
        event->counter_set = position->counter_set;
        event->block = position->blocks++;
        event->alignment_shift = detail % (sizeof(uint64_t) * CHAR_BIT);
    } else {
        event->block = position->blocks - cursor_number(&columns[CHUNK_DISTANCES]);
        event->thread = (uint32_t)detail;
    }
    if (kind != EVENT_FREE) {
        position->address = cursor_difference(&columns[CHUNK_ADDRESSES], position->address);
        event->address = position->address;
        event->size = cursor_number(&columns[CHUNK_SIZES]);
    }
    return event->block < position->blocks;
}
