/* The rows of `memtrack top`: a snapshot of the counters of a recording in progress, and how those of each group
 * changed since earlier snapshots.
 *
 * A counter set keeps its number, so changes are found for each counter set and grouped afterwards. An address that
 * gets its name late then moves its blocks to another group without making that group seem to grow. */
#pragma once

#include "analysis/groups.h"

struct process_counter_snapshot;

/* A snapshot stays valid after its recording is closed. While any process runs, those that have ended are left out,
 * since their memory is gone. */
struct counter_snapshot {
    int64_t ms;
    bool has_running;
    VECTOR(struct process_counter_snapshot) processes; /* by id less one */
};

/* `snapshot` starts as zeros. */
bool counter_snapshot_take(struct counter_snapshot *snapshot, struct analysis *analysis, struct error *error);
bool counter_snapshot_has_process(const struct counter_snapshot *snapshot, const struct process *process);
void counter_snapshot_deinit(struct counter_snapshot *snapshot);

/* Names a group by one of its counter sets. Unlike a row's id, this stays valid when the file is read again. */
struct group_key {
    enum grouping by;
    uint32_t process_id;
    struct counter_set_key key;
};

bool group_key_matches(const struct group_key *group, struct analysis *analysis, uint32_t process_id,
                       const struct counter_set_key *key);

enum top_figure {
    TOP_LIVE_BYTES,
    TOP_LIVE_BLOCKS,
    TOP_GAINED, /* live bytes gained since the snapshot `origin` */
    TOP_GROWTH, /* live bytes a second; this and the rest are rates since the snapshot `earlier` */
    TOP_CALL_RATE,
    TOP_BYTE_RATE,
    TOP_FIGURES
};

struct top_row {
    const struct group *group;
    struct group_key group_key;
    double values[TOP_FIGURES];
};

/* Set the fields up to `groups`, which needs its analysis and its grouping, and zero the rest. */
struct top_rows {
    const struct counter_snapshot *now;
    const struct counter_snapshot *earlier; /* this and `origin` may be NULL, for the start of the recording */
    const struct counter_snapshot *origin;
    const char *heap;
    const struct group_key *scopes; /* only counter sets that are in all of these groups count */
    size_t scope_count;
    enum top_figure order;
    struct groups groups;

    VECTOR(struct top_row) rows;     /* the largest first; only those that hold something or have changed */
    double totals[TOP_FIGURES];      /* of the rows */
    double heap_totals[TOP_FIGURES]; /* of the whole heap, ignoring `scopes` */
};

void top_rows_count(struct top_rows *top_rows);
void top_rows_deinit(struct top_rows *top_rows);
