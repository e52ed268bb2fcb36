/* Sees the snapshots of one image through, one after another: starts each job when its turn comes, gives it up if it
 * must, and adds its results to the image's rows. It belongs to the image's thread. */
#pragma once

#include "daemon/inspect/inspector.h"
#include "daemon/snapshots/snapshot_job.h"

/* What the images of a daemon share. Only one snapshot is taken at a time, which bounds the daemon's memory. */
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

/* How large a process is, for telling what a snapshot of it will cost. */
struct process_size {
    uint64_t anonymous_bytes;
    uint64_t recorded_blocks; /* live, in all heaps */
};

/* All zeros is ready for snapshot_runner_offer, and for snapshot_runner_init. */
struct snapshot_runner {
    struct inspector *inspector; /* for the process, its accounts, its rows and its size */
    struct snapshot_gate *gate;
    struct job_alarm alarm;
    _Atomic(struct snapshot_request *) request;
    unsigned failures; /* in a row */
    int64_t rested_ms; /* a snapshot before this would take too large a share of the time */

    struct {
        uint32_t number;
        bool has_holders;
        struct process_size size;
        struct job_cost cost;
    } stored; /* the latest */

    struct snapshot_job *job; /* NULL unless one is being taken; the rest belongs to it */
    struct process_size size_at_start;
    int64_t deadline_ms;
    int64_t next_room_check_ms;
    const char *why_cancelled;
};

void snapshot_runner_init(struct snapshot_runner *runner, struct inspector *inspector, struct snapshot_gate *gate,
                          struct job_alarm alarm);

/* Any thread may call this. Fails if an earlier request is not done yet. */
bool snapshot_runner_offer(struct snapshot_runner *runner, struct snapshot_request *request);
/* Fails the request that is left, if there is one. Call it once the image's thread has ended. */
void snapshot_runner_refuse(struct snapshot_runner *runner);

/* Returns false if it has to wait for its turn. Otherwise there is a job, unless that could not be started. */
bool snapshot_runner_try(struct snapshot_runner *runner, enum snapshot_reason reason, enum job_method method);
/* These three need a job. The first takes at most a few milliseconds, and returns false if the job has just failed. */
bool snapshot_runner_advance(struct snapshot_runner *runner);
/* `reason` follows "the snapshot was given up, because ". */
void snapshot_runner_cancel(struct snapshot_runner *runner, const char *reason);
/* Cancels the job unless it is done within this time, or was requested. */
void snapshot_runner_limit(struct snapshot_runner *runner, int64_t limit_ms);

/* The processor time that a snapshot would take now, going by the last one; 0 if there was none. */
int64_t snapshot_runner_expect_ms(const struct snapshot_runner *runner);

/* Whether a job may yet stop or read the process. */
static inline bool snapshot_runner_needs_process(const struct snapshot_runner *runner)
{
    return runner->job && !runner->job->has_read;
}

/* Whether snapshot_runner_advance should be called again at once. */
static inline bool snapshot_runner_has_work(const struct snapshot_runner *runner)
{
    return runner->job && snapshot_job_is_listing(runner->job);
}
