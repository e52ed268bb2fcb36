/* Finds the block that a stored free or trim refers to. Every reader of events that needs this keeps a block table,
 * with one item of its own type for each block.
 *
 * Blocks are added in the order of their numbers, so the items are simply an array. Most blocks are freed young, while
 * their numbers still follow one another without gaps, and are found by a subtraction. A removed item stays in place
 * until enough have gathered for a compaction. The older blocks that this leaves are found by a search. */
#pragma once

#include "base/vector.h"

/* Start with block_table_make. Only `count` is for others to read, and what block_table_compact promises. */
struct block_table {
    size_t item_size;
    size_t count;             /* of the blocks that were added and not removed */
    VECTOR(void) all;         /* the items, removed ones included */
    VECTOR(uint64_t) numbers; /* of the older items; the numbers of the others run up to `next_number` without gaps */
    uint64_t next_number;
    VECTOR(uint64_t) removed; /* a bit for each item, as far as any is set */
    VECTOR(uint32_t) buckets; /* narrows the search: where in `numbers` each range of 2^bucket_shift numbers starts */
    unsigned bucket_shift;
};

static inline struct block_table block_table_make(size_t item_size)
{
    return (struct block_table){.item_size = item_size};
}

/* Returns the block's item, for the caller to fill in. A pointer to an item lasts until the next block is added. */
void *block_table_add(struct block_table *table, uint64_t number);
/* These return the block's item, or NULL if the block was never added or has been removed. */
void *block_table_find(const struct block_table *table, uint64_t number);
void *block_table_remove(struct block_table *table, uint64_t number);

/* Leaves `all.items` and `numbers.items` as parallel arrays of the `count` blocks, in the order of their numbers. */
void block_table_compact(struct block_table *table);
/* Forgets all blocks, but keeps the memory for the next ones. */
void block_table_clear(struct block_table *table);
void block_table_deinit(struct block_table *table);
