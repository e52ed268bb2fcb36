/* The groups of blocks that become the outermost holders. Blocks with the same path, type and kind are one group. */
#pragma once

#include "snapshot/holders/keepers.h"

struct holder_group {
    const char *path; /* the snapshot owns the texts */
    uint32_t type;    /* 0 if it has no one type */
    enum holder_kind kind;
    const char *shared_by[MOST_NAMED_KEEPERS];
    uint64_t bytes;
    uint32_t fallback; /* the group that takes its blocks if it gets no row; 0 for a sum, which always gets one */
    uint32_t row;      /* the number of the holder that has its blocks, once holder_groups_add_rows has run */
};

struct holder_groups {
    struct stored_snapshot *result;
    const struct subject *subject;
    VECTOR(struct holder_group) list; /* the first is no group */
    struct map index_of_key;
};

void holder_groups_init(struct holder_groups *groups, struct stored_snapshot *result, const struct subject *subject);
void holder_groups_deinit(struct holder_groups *groups);

/* Returns the index of a group, which is added if it is new. A fallback must itself have none. */
uint32_t holder_groups_find(struct holder_groups *groups, const char *path, uint32_t type, enum holder_kind kind,
                            uint32_t fallback);
/* Adds a holder with no sizes yet for each group that is large enough, the largest first. */
void holder_groups_add_rows(struct holder_groups *groups);
