/* Decides when to take a snapshot of one image's process, and sees each one through. It belongs to that image's thread,
 * and adds its results to the image's rows. docs/memtrackd.1 states the rules. */
#pragma once

#include "daemon/inspect/inspector.h"
#include "daemon/snapshots/growth_watch.h"
#include "daemon/snapshots/snapshot_job.h"

/* What the snapshotters of a daemon share. Only one snapshot is taken at a time, which bounds the daemon's memory. */
struct snapshot_gate {
    bool takes_automatic; /* otherwise only those that are requested */
    atomic_bool is_busy;
    atomic_bool is_closed; /* the daemon must stop, so all snapshots are cancelled */
};

/* Whoever makes a request owns it, and must keep it until it is done. */
struct snapshot_request {
    bool stops;
    atomic_bool is_abandoned; /* nobody waits for it any more */
    atomic_bool is_done;      /* the snapshot is among the image's rows, or has failed; the rest is now valid */
    uint32_t process_id;
    uint32_t number; /* 0 after a failure */
    struct error error;
};

/* The wait of a program that is about to tear down or exit. */
struct end_wait {
    bool is_on;
    int64_t start_by_ms; /* a last snapshot is wanted until then */
    int64_t release_ms;
};

struct snapshotter {
    struct inspector *inspector; /* for the process, its accounts, its rows and its size */
    struct snapshot_gate *gate;
    void (*wake)(void *context);
    void *context;
    _Atomic(struct snapshot_request *) request;

    struct growth_watch watch;
    struct gains gains;
    int64_t next_look_ms;
    int64_t rested_ms;   /* no snapshot of growth begins before this */
    unsigned failures;   /* of automatic snapshots, in a row */
    bool has_seen_limit; /* a snapshot was tried when the cgroup came near its limit, and it is still near */
    struct end_wait end_wait;

    /* The latest snapshot that was stored. */
    uint32_t number;
    bool had_holders;
    double ms_per_byte; /* how long it took, for each anonymous byte */

    /* The one that is being taken. */
    struct snapshot_job *job;
    uint64_t gain_at_start;
    uint64_t anonymous_at_start;
    int64_t deadline_ms;
    int64_t next_room_check_ms;
    const char *why_cancelled;
};

/* Another thread calls `wake` when snapshotter_poll has something to do. */
void snapshotter_init(struct snapshotter *snapshotter, struct inspector *inspector, struct snapshot_gate *gate,
                      void (*wake)(void *context), void *context);
/* Any thread may call this. Fails if an earlier request is not done yet. */
bool snapshotter_offer(struct snapshotter *snapshotter, struct snapshot_request *request);
/* Fails the request that is left, if there is one. Call it once the image's thread has ended. */
void snapshotter_refuse(struct snapshotter *snapshotter);

/* Call it after each read of records. It never takes more than a few milliseconds. */
void snapshotter_poll(struct snapshotter *snapshotter);
/* Whether a snapshot is being taken, or waits for its turn, so that the polls must go on even if the process is idle.
 */
bool snapshotter_is_active(const struct snapshotter *snapshotter);
/* Whether the next poll should come at once. */
bool snapshotter_has_work(const struct snapshotter *snapshotter);
/* Whether a snapshot may yet stop or read the process. */
bool snapshotter_needs_process(const struct snapshotter *snapshotter);

/* For a program that waits just before it tears down or exits. Call it after each poll, until it returns false. */
bool snapshotter_delays_end(struct snapshotter *snapshotter);

/* Call it once the image has ended, and snapshotter_finish until that returns true. */
void snapshotter_note_end(struct snapshotter *snapshotter);
bool snapshotter_finish(struct snapshotter *snapshotter);
void snapshotter_deinit(struct snapshotter *snapshotter);
