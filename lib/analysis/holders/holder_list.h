/* The rows of `memtrack holders`: what keeps memory alive in a set of snapshots, or how that changed.
 *
 * Between two snapshots, holders are matched by their paths. The same memory may be one holder in the first and several
 * in the second, so each byte of the earlier snapshot is charged to exactly one outermost row. */
#pragma once

#include "analysis/holders/type_list.h"

enum { HOLDER_LIST_MAX_DEPTH = 64 };

struct holder_entry {
    const struct process *process;
    const struct holder_row *holder; /* from the later snapshot, unless it is gone */
    struct before_after bytes;       /* retained */
    struct before_after blocks;
    struct type_list contents;
    const struct holder_row *items; /* if it is a container of instances, the inner holder that they are; or NULL */
    bool has_inner;                 /* the snapshot breaks it down further, even if `inner` was not asked for */
    VECTOR(struct holder_entry) inner;

    /* The user's line that allocated most of it, and that line's heaviest stack. All zeros if none was recorded. */
    struct frame line;
    uint32_t stack_id;
    uint64_t line_bytes;
};

/* All zeros is empty. The largest entry, or the largest change, comes first, and likewise in each `inner`. */
struct holder_list {
    VECTOR(struct holder_entry);
};

/* Lists the outermost holders of the set, which must outlive the list, and `depth - 1` levels inside them. `analysis`
 * is that of the later snapshots. If its filter names a heap or stacks, only holders with such allocations are listed.
 */
void holder_list_find(struct holder_list *list, const struct snapshot_set *set, struct analysis *analysis,
                      size_t depth);
void holder_list_deinit(struct holder_list *list);

/* Whether most of a holder's pages were never touched, so that dropping it would do little for RSS. */
static inline bool holder_is_mostly_untouched(const struct holder_row *holder)
{
    enum { LEAST_BYTES = 1 << 20 };

    return holder->retained_bytes >= LEAST_BYTES && holder->resident_bytes < holder->retained_bytes / 2;
}

/* The caller frees these texts. The first is "app.SESSIONS (dict)". The second is "300,000 Session, 6,000,000 float",
 * with at least one type and no more than fit in `width` columns; a change has signs. */
char *label_holder(const struct holder_row *holder);
char *label_contents(const struct holder_entry *entry, bool is_change, size_t width);

/* What a holder is full of. Each text is NULL where that is blocks of no known type, and the caller frees both. */
struct main_types {
    char *telling; /* the program's own class, if it has one: "Session" */
    char *largest; /* by bytes: "float" */
};

struct main_types label_main_types(const struct holder_row *holder);
