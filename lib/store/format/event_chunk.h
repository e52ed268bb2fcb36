/* A process's events, in order, packed by column into chunks.
 *
 * Blocks are numbered from 0 in the order of their allocation, so a free only holds the distance back to its block. */
#pragma once

#include "store/format/columns.h"

enum event_kind {
    EVENT_ALLOCATE,
    EVENT_FREE,
    EVENT_TRIM, /* part of a mapping was unmapped; the block lives on, smaller */
};

struct event {
    enum event_kind kind;
    int64_t ms; /* never goes down within a process */
    uint64_t block;
    uint64_t address;     /* for a trim, the lowest that is still mapped */
    uint64_t size;        /* times its weight; for a trim, the bytes released */
    uint64_t weight;      /* how many blocks it stands for: 1, except under --sample */
    uint32_t counter_set; /* of an allocation only */
    uint64_t alignment;   /* that an allocation asked for, or 0 */
    uint32_t thread;      /* the number of the one that freed a block; 0 if that one had allocated it */
};

enum {
    CHUNK_KINDS,
    CHUNK_TIMES,
    CHUNK_COUNTER_SETS,
    CHUNK_SIZES,
    CHUNK_ADDRESSES,
    CHUNK_DISTANCES,
    CHUNK_DETAILS,
    CHUNK_WEIGHTS,
    CHUNK_COLUMNS
};
enum { CHUNK_FULL_EVENTS = 1 << 17 };

/* What each field is relative to. Only `events` and `blocks` carry over from one chunk to the next. */
struct chunk_position {
    uint64_t events;
    uint64_t blocks;
    int64_t ms;
    uint64_t address;
    uint32_t counter_set;
};

/* All zeros is a process's first chunk. */
struct chunk_writer {
    struct buffer columns[CHUNK_COLUMNS];
    struct chunk_position first;
    struct chunk_position now;
};

/* In the column of kinds, these bits say that the event has an entry in the columns of times, details and weights;
 * and that an allocation has one in the column of distances, which is how many numbers its block skips. */
enum { CHUNK_TIME_MOVES = 4, CHUNK_HAS_DETAIL = 8, CHUNK_HAS_WEIGHT = 16, CHUNK_SKIPS = 32 };

static inline void chunk_put_kind(struct chunk_writer *writer, enum event_kind kind, int64_t ms)
{
    unsigned flags = 0;

    if (__builtin_expect(ms != writer->now.ms, 0)) {
        buffer_put_number(&writer->columns[CHUNK_TIMES], (uint64_t)(ms - writer->now.ms));
        writer->now.ms = ms;
        flags = CHUNK_TIME_MOVES;
    }
    buffer_put_number(&writer->columns[CHUNK_KINDS], kind | flags);
    writer->now.events++;
}

/* Returns the block's number. */
static inline uint64_t chunk_put_allocation(struct chunk_writer *writer, int64_t ms, uint32_t counter_set,
                                            uint64_t address, uint64_t size)
{
    chunk_put_kind(writer, EVENT_ALLOCATE, ms);
    buffer_put_difference(&writer->columns[CHUNK_COUNTER_SETS], counter_set, writer->now.counter_set);
    buffer_put_number(&writer->columns[CHUNK_SIZES], size);
    buffer_put_difference(&writer->columns[CHUNK_ADDRESSES], address, writer->now.address);
    writer->now.counter_set = counter_set;
    writer->now.address = address;
    return writer->now.blocks++;
}

static inline void chunk_put_free(struct chunk_writer *writer, int64_t ms, uint64_t block)
{
    chunk_put_kind(writer, EVENT_FREE, ms);
    buffer_put_number(&writer->columns[CHUNK_DISTANCES], writer->now.blocks - block);
}

/* For the latest event: the logarithm of an allocation's alignment, or the thread of a free. */
static inline void chunk_put_detail(struct chunk_writer *writer, uint32_t detail)
{
    struct buffer *kinds = &writer->columns[CHUNK_KINDS];

    kinds->items[kinds->count - 1] |= CHUNK_HAS_DETAIL;
    buffer_put_number(&writer->columns[CHUNK_DETAILS], detail);
}

/* For the latest event. */
static inline void chunk_put_weight(struct chunk_writer *writer, uint64_t weight)
{
    struct buffer *kinds = &writer->columns[CHUNK_KINDS];

    if (__builtin_expect(weight == 1, 1))
        return;
    kinds->items[kinds->count - 1] |= CHUNK_HAS_WEIGHT;
    buffer_put_number(&writer->columns[CHUNK_WEIGHTS], weight);
}

static inline uint64_t chunk_event_count(const struct chunk_writer *writer)
{
    return writer->now.events - writer->first.events;
}

/* For the latest event, an allocation: gives its block a later number. */
void chunk_put_number(struct chunk_writer *writer, uint64_t block);
void chunk_put_trim(struct chunk_writer *writer, int64_t ms, uint64_t block, uint64_t address, uint64_t released);
void chunk_start_next(struct chunk_writer *writer);
void chunk_writer_deinit(struct chunk_writer *writer);

/* Decodes one event and advances `position`. Fails if the columns make no sense. */
bool chunk_next(struct unpacked_columns *chunk, struct chunk_position *position, struct event *event);
