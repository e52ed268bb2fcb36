/* The counters of a recording in progress at one moment, and how those of each group changed since earlier ones.
 *
 * A counter set keeps its number, so changes are found counter set by counter set and grouped afterwards. An address
 * that gets its name late then moves its blocks to another group without seeming to grow. */
#pragma once

#include "analysis/groups.h"

struct process_counter_snapshot;

/* It outlives its recording. While some process runs, those that have ended are left out: their memory is gone. */
struct counter_snapshot {
    int64_t ms;
    bool has_running;
    VECTOR(struct process_counter_snapshot) processes; /* by id less one */
};

/* `counter_snapshot` starts as zeros. */
bool counter_snapshot_take(struct counter_snapshot *counter_snapshot, struct analysis *analysis, struct error *error);
bool counter_snapshot_has_process(const struct counter_snapshot *counter_snapshot, const struct process *process);
void counter_snapshot_deinit(struct counter_snapshot *counter_snapshot);

/* The group that a counter set falls in. Unlike a row, it means the same in later readings of the file. */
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
    TOP_GAINED, /* live bytes, since the origin */
    TOP_GROWTH, /* live bytes a second; this and the rest are since the earlier counter snapshot */
    TOP_CALL_RATE,
    TOP_BYTE_RATE,
    TOP_FIGURES
};

struct top_row {
    const struct group *group;
    struct group_key group_key;
    double values[TOP_FIGURES];
};

/* Start with all but the last three fields, and zeros; `groups` has its analysis and its grouping. */
struct top_rows {
    const struct counter_snapshot *now;
    const struct counter_snapshot *earlier; /* NULL for the start of the recording, like the next */
    const struct counter_snapshot *origin;
    const char *heap;
    const struct group_key *scopes; /* only what is in all of these counts */
    size_t scope_count;
    enum top_figure order;
    struct groups groups;

    VECTOR(struct top_row) rows;     /* the largest first; only those that hold something or have changed */
    double totals[TOP_FIGURES];      /* of the rows */
    double heap_totals[TOP_FIGURES]; /* whatever the scopes */
};

void top_rows_count(struct top_rows *top_rows);
void top_rows_deinit(struct top_rows *top_rows);
