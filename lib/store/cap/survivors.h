/* Takes events in order, and keeps the blocks that they leave live. All zeros is empty. */
#pragma once

#include "store/batch.h"

struct survivor {
    uint64_t number;
    uint64_t address;
    uint64_t size;   /* times its weight */
    uint64_t weight; /* 0 once it is freed */
    uint64_t live_address;
    uint64_t released; /* by trims */
    int64_t ms;
    uint32_t counter_set;
    uint32_t alignment_shift;
};

struct survivor_filter {
    VECTOR(struct survivor) blocks; /* by number */
    size_t freed;
};

/* Returns false for the free or trim of a block that it was not given. */
bool survivor_filter_apply(struct survivor_filter *survivor_filter, const struct event *event);
/* Takes the freed blocks out of the list. */
void survivor_filter_compact(struct survivor_filter *survivor_filter);
/* Moves the blocks into the batch, as chunks of survivors. */
void survivor_filter_save(struct survivor_filter *survivor_filter, uint32_t process_id, struct batch *batch);

static inline size_t survivor_filter_count(const struct survivor_filter *survivor_filter)
{
    return survivor_filter->blocks.count - survivor_filter->freed;
}

static inline void survivor_filter_deinit(struct survivor_filter *survivor_filter)
{
    VECTOR_FREE(&survivor_filter->blocks);
}
