/* The snapshots that a report is about: for each process one, or two that are compared. */
#pragma once

#include "analysis/analysis.h"
#include "store/tables/stored_snapshot.h"

/* One process's snapshots. A side that is absent is all zeros, so it has no holders and no objects. */
struct snapshot_pair {
    const struct process *process; /* that of `later`, unless only `earlier` is present */
    struct stored_snapshot earlier;
    struct stored_snapshot later;
};

/* A snapshot that was short of memory has only types. Its process's holders cannot be compared then. */
static inline bool snapshot_pair_has_holders(const struct snapshot_pair *pair)
{
    return (pair->earlier.holders.count || !pair->earlier.objects.count) &&
           (pair->later.holders.count || !pair->later.objects.count);
}

/* All zeros is empty. The process with most memory comes first. */
struct snapshot_set {
    VECTOR(struct snapshot_pair);
    bool is_change;  /* `later` is compared with `earlier` */
    size_t unpaired; /* processes that are left out of a change because they have only one snapshot */
};

/* Loads a snapshot of each process that passes the filter and has any: the latest that began by the end of the window.
 * With `is_change`, it loads the two that are nearest to the window's ends. Snapshots from a process's tear-down count
 * only if it has no others. The set needs snapshot_set_deinit even after a failure. */
bool snapshot_set_load(struct snapshot_set *set, struct analysis *analysis, bool is_change, struct error *error);
/* Makes `set` the change from `earlier`, which is a set of another recording, and takes that set's snapshots. Processes
 * are matched by pid, or else by rank and command, or else because only one is left on each side. */
void snapshot_set_compare(struct snapshot_set *set, struct snapshot_set *earlier);
void snapshot_set_deinit(struct snapshot_set *set);

/* One process's snapshots that have holders, in the order of time. All zeros is empty. */
struct snapshot_series {
    VECTOR(struct stored_snapshot);
    const struct process *process;
};

/* Of very many snapshots, this loads the first and the latest ones. It needs snapshot_series_deinit after a failure. */
bool snapshot_series_load(struct snapshot_series *series, struct recording *recording, const struct process *process,
                          struct error *error);
void snapshot_series_deinit(struct snapshot_series *series);

/* Finds the row of a process's snapshot that is nearest to a moment. Its number is 0 if the process has none. */
bool snapshot_find_nearest(struct snapshot_row *nearest, struct recording *recording, const struct process *process,
                           int64_t ms, struct error *error);

/* Whether `memtrack snapshot` made all of a recording, which then has no allocations. */
bool recording_has_only_snapshots(const struct recording *recording);
/* Whether the allocators keep so much free memory that it is a part of the answer. */
bool snapshot_has_much_free(const struct snapshot_row *row);
