/* Decides when to take a snapshot of one image's process. It belongs to that image's thread. docs/memtrackd.1 states
 * the rules. */
#pragma once

#include "daemon/snapshots/growth_watch.h"
#include "daemon/snapshots/snapshot_runner.h"

/* All zeros, with a runner that has been set up, is ready. */
struct snapshotter {
    struct snapshot_runner runner;
    struct growth_watch watch;
    struct gains gains; /* as of the latest look */
    int64_t next_look_ms;
    uint64_t gain_at_start; /* of the runner's job */
    uint64_t gain_shown;    /* the most that any finished job began with */
    bool has_seen_limit;    /* a snapshot was tried when the cgroup came near its limit, and it is still near */

    int64_t start_by_ms; /* a last snapshot waits for its turn until then */
    int64_t finished_ms; /* when the program began to wait at its end */
    int64_t release_ms;  /* a program that waits at its end goes on by then; 0 while it does not wait */
    bool has_released;
};

void snapshotter_deinit(struct snapshotter *snapshotter);

/* Call it after each read of records. It takes at most a few milliseconds. */
void snapshotter_poll(struct snapshotter *snapshotter);
/* Whether a snapshot is being taken, or waits for its turn, so that polls must go on even if the process is idle. */
bool snapshotter_is_active(const struct snapshotter *snapshotter);
/* Whether the next poll should come within INSPECTOR_ALERT_MS. */
bool snapshotter_is_alert(const struct snapshotter *snapshotter);

/* For a program that waits just before it tears down or exits. Call it after each poll, until it returns false. */
bool snapshotter_delays_end(struct snapshotter *snapshotter);

/* Once the image has ended, call the first, and then the second until that returns true. */
void snapshotter_note_end(struct snapshotter *snapshotter);
bool snapshotter_finish(struct snapshotter *snapshotter);
