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
struct membership {
    enum grouping by;
    uint32_t process_id;
    struct counter_set_key key;
};

bool membership_holds(const struct membership *group, struct analysis *analysis, uint32_t process_id,
                      const struct counter_set_key *key);

enum vital {
    VITAL_LIVE_BYTES,
    VITAL_LIVE_BLOCKS,
    VITAL_GAINED, /* live bytes, since the origin */
    VITAL_GROWTH, /* live bytes a second; this and the rest are since the earlier counter snapshot */
    VITAL_CALL_RATE,
    VITAL_BYTE_RATE,
    VITALS
};

struct vital_row {
    const struct group *group;
    struct membership membership;
    double values[VITALS];
};

/* Start with all but the last three fields, and zeros; `groups` has its analysis and its grouping. */
struct vitals {
    const struct counter_snapshot *now;
    const struct counter_snapshot *earlier; /* NULL for the start of the recording, like the next */
    const struct counter_snapshot *origin;
    const char *heap;
    const struct membership *scopes; /* only what is in all of these counts */
    size_t scope_count;
    enum vital order;
    struct groups groups;

    VECTOR(struct vital_row) rows; /* the largest first; only those that hold something or have changed */
    double totals[VITALS];         /* of the rows */
    double heap_totals[VITALS];    /* whatever the scopes */
};

void vitals_count(struct vitals *vitals);
void vitals_deinit(struct vitals *vitals);
