/* Says which holders have some recorded memory, such as a finding's or a row's, by joining its stacks to theirs.
 *
 * No one snapshot suits all memory: a function's local is gone by the last one, and a late leak is not in the first.
 * A snapshot also has whatever was in use at its moment. So each is compared with how much there was at its time, and
 * the one that explains most is chosen. */
#pragma once

#include "analysis/holders/snapshot_set.h"

enum holder_role {
    ROLE_NONE,     /* a sum of unrelated things, the interpreter's own state, or memory whose holder was not found */
    ROLE_VARIABLE, /* one that lasts, or several that share the memory */
    ROLE_LOCAL,    /* a variable of a running function, which may be only a temporary */
    ROLE_GARBAGE,
    ROLE_LOST,
};

enum holder_role holder_find_role(const struct holder_row *holder);

/* If one lasting variable shares the memory only with calls that are working on it, or with the interpreter, whose
 * collector points to the newest container, this is its path. Otherwise NULL. */
const char *holder_find_sole_variable(const struct holder_row *holder);

/* What a holder retains beyond the recorded blocks of its stacks: memory from before an attach, or of unseen heaps. */
uint64_t holder_count_unrecorded(const struct holder_row *holder, const struct process *process);

/* The memory whose holders are wanted. */
struct holder_query {
    uint64_t bytes;
    struct span rise; /* in which it went from nothing to `bytes`; all zeros if a snapshot must have most of it */
    bool is_garbage;  /* it comes and goes, so a snapshot may have any part of it */
    /* Returns the most bytes of a stack that can be part of that memory, which is 0 for the stacks of other memory. */
    uint64_t (*limit)(const struct holder_stack_row *stack, void *context);
    void *context;
};

struct holder_share {
    const struct holder_row *holder; /* the largest of those with its path */
    uint64_t bytes;
};

/* All zeros means that no holder is known. It points into the snapshots, and needs VECTOR_FREE. */
struct holder_shares {
    VECTOR(struct holder_share); /* the largest first; small ones and those of ROLE_NONE are left out */
    const struct stored_snapshot *snapshot;
    uint64_t total_bytes; /* how much of the memory there was then, with or without a holder */
};

struct holder_shares holder_shares_find(const struct snapshot_series *series, const struct holder_query *query);

/* The same for a rise that has no telling stacks, from how the holders changed. `limit` is not used. Unless
 * `is_recorded`, the holders' recorded blocks do not count. */
struct holder_shares holder_shares_find_by_change(const struct snapshot_series *series,
                                                  const struct holder_query *query, bool is_recorded);

/* What each holder of `later` has beyond its recorded blocks, less what it had in `earlier`, which may be NULL. */
struct holder_shares holder_shares_of_unrecorded(const struct process *process, const struct stored_snapshot *earlier,
                                                 const struct stored_snapshot *later);

/* Whether one holder has so much of the memory that it is the answer. */
static inline bool share_is_most(uint64_t bytes, uint64_t total_bytes)
{
    return bytes > total_bytes - total_bytes / 3;
}
