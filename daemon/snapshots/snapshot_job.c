#include "daemon/snapshots/snapshot_job.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "daemon/snapshots/holder_stacks.h"
#include "process/timebase.h"

enum {
    STACK_SIZE = 8 << 20,
    /* Any nicer, and a program that uses every core would starve the job, even while the job has it paused. */
    NICENESS = 5,
    COPY_SHARE = 2, /* a copy may take this part of the budget */
};

/* This is jemalloc's. It is weak because the tests are built without jemalloc. */
__attribute__((weak)) int mallctl(const char *name, void *old_value, size_t *old_size, void *value, size_t size);

/* jemalloc gives free pages back only during later calls, which an idle daemon does not make. 4096 is all arenas. */
static void give_memory_back(void)
{
    if (!mallctl)
        return;
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}

/* On Linux, each thread has a priority of its own. */
static void lower_priority(void)
{
    id_t tid = (id_t)syscall(SYS_gettid);

    setpriority(PRIO_PROCESS, tid, getpriority(PRIO_PROCESS, tid) + NICENESS);
}

static void announce_read(struct snapshot_job *job)
{
    job->has_read = true;
    job->order.alarm.wake(job->order.alarm.context);
}

/* What the job's thread works with. */
struct reading {
    struct snapshot_job *job;
    struct memory_source source;
    struct snapshot snapshot;
    uint64_t budget;
    bool is_taken;
};

/* This and the next are called directly, or as the work of a hold. */
static void take(void *context, int64_t deadline_ns UNUSED)
{
    struct reading *reading = context;

    reading->snapshot.keeps_all_blocks = true;
    reading->is_taken = snapshot_take(&reading->snapshot, &reading->source, reading->budget, &reading->job->error);
}

static void copy(void *context, int64_t deadline_ns UNUSED)
{
    struct reading *reading = context;
    struct snapshot_job *job = reading->job;

    job->is_copied = memory_source_copy(&reading->source, reading->budget / COPY_SHARE);
    if (job->is_copied)
        reading->budget -= MIN(reading->budget / COPY_SHARE, reading->source.anonymous_bytes);
}

static bool stop_and_take(struct reading *reading)
{
    struct snapshot_job *job = reading->job;

    if (!memory_source_hold_throughout(&reading->source, take, reading, &job->error))
        return error_prefix(&job->error, "cannot stop process %d: ", job->target.pid);
    reading->snapshot.result.row.held_ms = reading->source.held_ms;
    return reading->is_taken;
}

/* A program that is about to tear down waits for us anyway, and one pass is enough while all its threads stand still.
 */
static bool copy_first(struct reading *reading)
{
    struct snapshot_job *job = reading->job;
    bool was_held = job->order.reason == SNAPSHOT_TEARDOWN &&
                    memory_source_hold_throughout(&reading->source, copy, reading, &job->error);

    /* The process was let go part of the way through. */
    if (!was_held && job->is_copied)
        return false;
    if (!was_held)
        copy(reading, INT64_MAX);
    if (job->is_copied)
        announce_read(job);
    return true;
}

static bool read_process(struct reading *reading)
{
    struct snapshot_job *job = reading->job;

    if (!memory_source_open_process(&reading->source, &job->target, &job->error))
        return error_prefix(&job->error, "cannot read process %d: ", job->target.pid);
    reading->source.is_cancelled = &job->is_cancelled;
    reading->source.must_not_be_stopped = job->must_not_be_stopped;
    if (job->order.method == JOB_STOPS)
        return stop_and_take(reading);
    if (job->order.method == JOB_COPIES && !copy_first(reading))
        return false;
    /* The copy is short, and is a race against the program. */
    if (job->order.reason == SNAPSHOT_GROWTH)
        lower_priority();
    take(reading, INT64_MAX);
    return reading->is_taken;
}

static void put_rows(struct snapshot_job *job, struct stored_snapshot *result)
{
    result->row.process_id = job->process_id;
    result->row.number = job->order.number;
    result->row.ms = job->ms;
    result->row.reason = job->reason;
    /* The interpreter says that it is finalizing a moment before it frees anything, and waits for us just then. */
    if (job->reason == SNAPSHOT_TEARDOWN)
        result->row.is_tearing_down = false;
    batch_put_snapshot(&job->rows, result, job->heap_names);
}

static void run(void *argument)
{
    struct snapshot_job *job = argument;
    struct reading reading = {.job = job, .budget = job->order.memory_budget};
    struct snapshot *snapshot = &reading.snapshot;

    job->has_succeeded = read_process(&reading);
    announce_read(job);
    uv_sem_wait(&job->listed);
    job->has_succeeded = job->has_succeeded && !job->is_cancelled;
    if (job->has_succeeded) {
        job->has_holders = snapshot->holder_of_block != NULL;
        holder_stacks_fill(snapshot, &job->blocks);
        earlier_memory_split(&job->earlier, snapshot, &reading.source, &job->blocks);
        put_rows(job, &snapshot->result);
    }
    job->cost = (struct job_cost){clock_ms(CLOCK_THREAD_CPUTIME_ID), snapshot->result.row.blocks};
    VECTOR_FREE(&job->blocks);
    snapshot_deinit(snapshot);
    memory_source_deinit(&reading.source);
    give_memory_back();
    job->is_done = true;
    job->order.alarm.wake(job->order.alarm.context);
}

static void release(struct snapshot_job *job)
{
    uv_sem_destroy(&job->listed);
    VECTOR_FREE(&job->earlier);
    batch_deinit(&job->rows);
    free(job);
}

struct snapshot_job *snapshot_job_start(struct job_order order, const struct traced_process *process,
                                        const struct accounts *accounts, struct earlier_memory earlier,
                                        struct error *error)
{
    struct snapshot_job *job = memory_allocate(1, sizeof *job);
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = STACK_SIZE};

    job->order = order;
    job->process_id = process->row.id;
    job->ms = timebase_now_ms();
    job->reason = order.reason;
    job->target.pid = process->row.pid;
    job->target.user = process->user;
    job->target.tracer_ranges = process->tracer_memory;
    job->must_not_be_stopped = process->flags.must_not_be_stopped;
    job->earlier = earlier;
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        job->heap_names[heap] = accounts->heaps[heap].name;
    job->blocks.earlier_blocks = accounts->chunk.now.blocks;
    job->blocks_before_copy = job->blocks.earlier_blocks;
    uv_sem_init(&job->listed, 0);
    int failure = uv_thread_create_ex(&job->thread, &options, run, job);
    if (!failure)
        return job;
    release(job);
    error_set(error, "it cannot start a thread: %s; raise its limits", uv_strerror(failure));
    return NULL;
}

bool snapshot_job_advance(struct snapshot_job *job, const struct accounts *accounts)
{
    if (!job->has_read) {
        job->blocks_before_copy = accounts->chunk.now.blocks;
        return false;
    }
    if (job->has_listed)
        return job->is_done;
    /* A copy shows the process as it was when the copy was complete, and not when it was begun. */
    if (job->is_copied)
        job->blocks.earlier_blocks = job->blocks_before_copy;
    job->has_listed = job->is_cancelled || recorded_blocks_add_slice(&job->blocks, accounts);
    if (job->has_listed)
        uv_sem_post(&job->listed);
    return false;
}

void snapshot_job_destroy(struct snapshot_job *job)
{
    uv_thread_join(&job->thread);
    release(job);
}
