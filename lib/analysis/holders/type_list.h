/* Blocks by type: the rows of `memtrack objects`, and the contents of a holder. */
#pragma once

#include "analysis/holders/snapshot_set.h"

/* A figure in two snapshots. A report of one snapshot has nothing before, so its change is the figure itself. */
struct before_after {
    uint64_t before;
    uint64_t after;
};

static inline int64_t change_of(struct before_after figure)
{
    return (int64_t)(figure.after - figure.before);
}

/* The change without its sign, by which rows are ordered. */
static inline uint64_t change_size(struct before_after figure)
{
    return change_of(figure) < 0 ? figure.before - figure.after : figure.after - figure.before;
}

/* Its texts belong to the snapshots. */
struct type_entry {
    const struct process *process; /* NULL in a holder's contents */
    const char *type;
    const char *type_module;
    struct before_after count;
    struct before_after bytes;
};

/* All zeros is empty. */
struct type_list {
    VECTOR(struct type_entry);
};

/* Lists the types of all the set's processes, with the largest, or the largest change, first. */
void type_list_find(struct type_list *list, const struct snapshot_set *set);
/* Adds up the entries that have the same process and type, drops those that did not change, and sorts the rest. */
void type_list_finish(struct type_list *list);

/* A type as a programmer names it: "dict", "Session" in the main module, "torch.Tensor". The caller frees the text. */
char *label_type(const char *type, const char *type_module);
