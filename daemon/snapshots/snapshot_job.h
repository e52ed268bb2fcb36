/* One snapshot of a recorded process. A thread of its own takes it, so that the image's thread goes on reading records.
 *
 * The job's thread reads the process, and then waits while the image's thread lists the recorded blocks. It joins the
 * two, and leaves a batch of rows. A job that copies the process's memory first is done with the process much sooner,
 * and its snapshot is of one moment. It can be finished even after the process has ended. */
#pragma once

#include <uv.h>

#include "daemon/snapshots/earlier_memory.h"
#include "daemon/traced/process.h"

enum job_method {
    JOB_READS,  /* while the process runs */
    JOB_STOPS,  /* the process stands still for the whole read */
    JOB_COPIES, /* unless the copy would be too large, in which case it reads */
};

/* The job's thread calls this whenever snapshot_job_advance has something new to do. */
struct job_alarm {
    void (*wake)(void *context);
    void *context;
};

struct job_order {
    enum snapshot_reason reason;
    enum job_method method;
    uint32_t number;
    uint64_t memory_budget;
    struct job_alarm alarm;
};

struct job_cost {
    int64_t processor_ms;
    uint64_t blocks; /* that the snapshot found */
};

struct snapshot_job {
    /* These are set before the thread starts. */
    struct job_order order;
    uint32_t process_id;
    struct scan_target target;
    bool must_not_be_stopped;
    struct earlier_memory earlier;
    const char *heap_names[WIRE_MAX_HEAPS];

    /* These two are for the row, and may be changed until `has_listed`. */
    int64_t ms;
    enum snapshot_reason reason;

    uv_thread_t thread;
    atomic_bool is_cancelled;
    atomic_bool has_read;        /* the thread needs the process no more */
    bool is_copied;              /* valid from then on */
    uint64_t blocks_before_copy; /* how many there had been, as of the last time that it had not read */
    bool has_listed;             /* `blocks` is complete, or is not needed */
    uv_sem_t listed;             /* tells the thread of that */
    struct recorded_blocks blocks;
    atomic_bool is_done;

    /* These are valid once it is done. */
    bool has_succeeded;
    bool has_holders;
    struct job_cost cost;
    struct batch rows;
    struct error error;
};

/* Takes `earlier`. The process and the accounts must outlive the job. Returns NULL if no thread can be started. */
struct snapshot_job *snapshot_job_start(struct job_order order, const struct traced_process *process,
                                        const struct accounts *accounts, struct earlier_memory earlier,
                                        struct error *error);
/* Does a slice of the image's part of the work, if there is any. Returns whether the job is done. */
bool snapshot_job_advance(struct snapshot_job *job, const struct accounts *accounts);
/* Call it only once the job is done. */
void snapshot_job_destroy(struct snapshot_job *job);

/* Whether snapshot_job_advance should be called again at once. */
static inline bool snapshot_job_is_listing(const struct snapshot_job *job)
{
    return job->has_read && !job->has_listed;
}
