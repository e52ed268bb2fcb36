/* Adds up what Python's cycle collector frees, by the heap and the stack of each block. */
#pragma once

#include "store/tables/collected_garbage.h"

struct collected_stack {
    struct collected_row row;
    bool is_stored; /* it has grown large enough to have a row in the file */
    bool has_changed;
};

/* All zeros is empty. */
struct collections {
    VECTOR(struct collected_stack) stacks;
    struct map numbers;       /* an index in `stacks` plus one, by heap and stack */
    VECTOR(uint32_t) changed; /* the indexes of those that are to be saved */
    uint32_t stored_count;
};

void collections_deinit(struct collections *collections);

/* The collector has freed `blocks` blocks of `size` bytes each. */
void collections_note_free(struct collections *collections, const struct counter_set_key *key, uint64_t blocks,
                           uint64_t size);
/* Adds the rows that have changed since the last call. The batch must have the rows of the heaps already. */
void collections_save(struct collections *collections, const struct heap_row *heaps, struct batch *batch);
