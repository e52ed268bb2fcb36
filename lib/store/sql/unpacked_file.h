/* What the virtual tables have unpacked from one committed state of the file. A connection keeps it from one
 * statement to the next, until the file changes. Each part is loaded when it is first needed. */
#pragma once

#include "store/events/block_reader.h"
#include "store/sql/frame_search.h"

struct indexed_block {
    struct block block;
    uint32_t process_index;
    uint32_t next; /* the next block with the same stack, as an index plus one */
};

struct block_index {
    VECTOR(struct indexed_block) blocks;
    struct map first_by_stack;
    unsigned lookups;
    bool built;
};

enum block_set { EVERY_BLOCK, ONLY_LIVE_BLOCKS, BLOCK_SETS };

struct unpacked_file {
    unsigned references;
    unsigned data_version;
    struct recording *recording;
    struct block_index indexes[BLOCK_SETS];

    struct stack_tree stacks;
    bool *used_stacks;      /* by id, whether an allocation or a module refers to it; NULL until stacks are loaded */
    uint32_t *frame_counts; /* by id, how many source frames each stack has */
    struct frame_memo *frame_memo;
};

/* Replaces `*current` if it is NULL or stale, and returns a new reference to it. Call it during a statement. */
struct unpacked_file *unpacked_file_acquire(struct unpacked_file **current, struct sqlite3 *database,
                                            struct error *error);
void unpacked_file_release(struct unpacked_file *unpacked);

bool unpacked_file_load_stacks(struct unpacked_file *unpacked, struct error *error);
/* Returns NULL after a failure. */
const struct block_index *unpacked_file_index_blocks(struct unpacked_file *unpacked, enum block_set set,
                                                     struct error *error);

static inline bool block_set_has(enum block_set set, const struct block *block)
{
    return set == EVERY_BLOCK || block->freed_ms == STORE_UNKNOWN;
}
