/* Adds up what Python's cycle collector frees, by the heap and the stack of each block. */
#pragma once

#include "daemon/accounts/accounts.h"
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

/* Goes before the accounts frees `block`, which may be a free entry. */
void collections_note_free(struct collections *collections, const struct accounts *accounts,
                           const struct live_block *block);
/* Adds the rows that have changed since the last call. It goes after the accounts has saved their heaps. */
void collections_save(struct collections *collections, const struct accounts *accounts, struct batch *batch);
