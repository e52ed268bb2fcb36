/* The blocks that are still live after some events, which are called survivors when those events are dropped.
 * They are kept in a block table whose items are `struct survivor`. */
#pragma once

#include "store/batch.h"
#include "store/events/block_table.h"

struct survivor {
    uint64_t address;
    uint64_t size; /* times its weight */
    uint64_t weight;
    uint64_t live_address; /* the lowest address that trims have left */
    uint64_t released;     /* the bytes that trims have taken */
    int64_t ms;
    uint32_t counter_set;
    uint32_t alignment_shift;
};

/* Takes the next event. Returns false for the free or trim of a block that is not in the table. */
bool survivors_apply(struct block_table *survivors, const struct event *event);
/* Moves the blocks into the batch, as rows of the table `survivor_chunks`. */
void survivors_save(struct block_table *survivors, uint32_t process_id, struct batch *batch);
