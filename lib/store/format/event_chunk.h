/* The encoding of a process's events. They are stored in order, in chunks, and a chunk is a blob packed by column.
 *
 * Blocks are numbered from 0 in the order of their allocation, so a free holds only the distance back to its block. */
#pragma once

#include "store/format/columns.h"

enum event_kind {
    EVENT_ALLOCATE,
    EVENT_FREE,
    EVENT_TRIM, /* part of a mapping was unmapped; the block lives on, smaller */
    EVENT_KINDS,
};

struct event {
    enum event_kind kind;
    int64_t ms;               /* never goes down within a process */
    uint64_t block;           /* the block's number */
    uint64_t address;         /* for a trim, the lowest address that is still mapped */
    uint64_t size;            /* the size times the weight; for a trim, the bytes released */
    uint64_t weight;          /* how many blocks this one stands for: 1, except under --sample */
    uint32_t counter_set;     /* of an allocation only */
    uint32_t alignment_shift; /* the logarithm of the alignment that an allocation asked for, or 0 */
    uint32_t thread;          /* the number of the thread that freed the block, or 0 if it also allocated it */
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

/* What the next event is encoded relative to. Only `events` and `blocks` carry over to the next chunk. */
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

/* Flags in the column of kinds. The first three say that the event has an entry in the column of times, details or
 * weights. CHUNK_SKIPS says that an allocation has an entry in the column of distances: the block numbers it skips. */
enum { CHUNK_TIME_MOVES = 4, CHUNK_HAS_DETAIL = 8, CHUNK_HAS_WEIGHT = 16, CHUNK_SKIPS = 32 };

static inline void chunk_put_kind(struct chunk_writer *writer, enum event_kind kind, int64_t ms)
{
    unsigned flags = 0;

    if (UNLIKELY(ms != writer->now.ms)) {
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

/* Gives the latest event an entry in an optional column, and sets the flag that says so. */
static inline void chunk_put_optional(struct chunk_writer *writer, uint8_t flag, size_t column, uint64_t value)
{
    struct buffer *kinds = &writer->columns[CHUNK_KINDS];

    kinds->items[kinds->count - 1] |= flag;
    buffer_put_number(&writer->columns[column], value);
}

/* Gives the latest event its `alignment_shift` if it is an allocation, or its `thread` if it is a free. */
static inline void chunk_put_detail(struct chunk_writer *writer, uint32_t detail)
{
    chunk_put_optional(writer, CHUNK_HAS_DETAIL, CHUNK_DETAILS, detail);
}

/* Gives the latest event its weight. */
static inline void chunk_put_weight(struct chunk_writer *writer, uint64_t weight)
{
    if (UNLIKELY(weight != 1))
        chunk_put_optional(writer, CHUNK_HAS_WEIGHT, CHUNK_WEIGHTS, weight);
}

static inline uint64_t chunk_event_count(const struct chunk_writer *writer)
{
    return writer->now.events - writer->first.events;
}

/* Gives the latest event, an allocation, a block number that may skip some. */
void chunk_put_block_number(struct chunk_writer *writer, uint64_t block);
void chunk_put_trim(struct chunk_writer *writer, int64_t ms, uint64_t block, uint64_t address, uint64_t released);
void chunk_start_next(struct chunk_writer *writer);
void chunk_writer_deinit(struct chunk_writer *writer);

/* Decodes one event and advances `position`. Fails if the columns make no sense. */
bool chunk_next(struct unpacked_columns *chunk, struct chunk_position *position, struct event *event);
