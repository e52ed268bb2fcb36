/* Stopping a source's process for some work. */
#include "base/clock.h"
#include "base/constants.h"
#include "snapshot/source/process_source.h"

/* The limit is for all of a source's holds together. */
enum { HOLD_LIMIT_MS = 100, SHORTEST_HOLD_MS = 25 };

struct hold_job {
    struct memory_source *source;
    source_work *work;
    void *context;
    struct hold_timing timing;
    bool has_run;
};

static void run_job(const struct held_thread *threads, size_t count, void *context)
{
    struct hold_job *job = context;
    struct memory_source *source = job->source;

    for (size_t index = 0; index < count; index++)
        *VECTOR_ADD(&source->threads) = threads[index];
    memory_source_forget(source);
    process_source_check_for_end(source);
    if (!job->timing.limit_ms) {
        process_source_read_again(source, true);
        source->is_still = true;
    }
    job->has_run = true;
    job->work(job->context, job->timing.deadline_ns);
    if (!source->is_copy)
        source->is_still = false;
}

/* Two holds with nothing between them would be one long pause to a thread that did not get its turn. */
static void await_rest(const struct memory_source *source)
{
    int64_t left_ns = source->state->rested_ns - clock_ns(CLOCK_MONOTONIC);

    if (left_ns > 0)
        usleep((useconds_t)(left_ns * US_PER_MS / NS_PER_MS));
}

static bool hold(struct hold_job *job, struct error *error)
{
    struct memory_source *source = job->source;

    if (source->is_copy)
        return error_set(error, "its memory has been copied already; take another snapshot");
    source->threads.count = 0;
    if (source->must_not_be_stopped || source->pid == getpid())
        return error_set(error, "it must not be stopped; take the snapshot without --stop");
    /* A sandbox that lacks pagemap, such as gVisor, accepts our request to stop and never reports the stop. */
    if (source->state->has_estimated_states)
        return error_set(error, "this sandbox cannot stop it safely; take the snapshot without --stop");
    await_rest(source);
    /* The pid may be another process's by now. */
    process_source_check_for_end(source);
    if (memory_source_has_failed(source))
        return process_source_report_end(error);
    bool was_held = hold_process_timed(source->pid, &job->timing, run_job, job, error);
    source->held_ms += howmany(job->timing.held_ns, NS_PER_MS);
    source->state->rested_ns = clock_ns(CLOCK_MONOTONIC) + MIN(job->timing.held_ns, (int64_t)HOLD_LIMIT_MS * NS_PER_MS);
    if (!was_held)
        source->threads.count = 0;
    return was_held;
}

bool memory_source_hold(struct memory_source *source, source_work *work, void *context)
{
    struct hold_job job = {source, work, context,
                           .timing.limit_ms = (int32_t)(HOLD_LIMIT_MS - MIN(source->held_ms, HOLD_LIMIT_MS))};
    struct error ignored;
    bool was_held = source->is_still || (job.timing.limit_ms >= SHORTEST_HOLD_MS && hold(&job, &ignored));

    if (!job.has_run) {
        memory_source_forget(source);
        work(context, INT64_MAX);
    }
    return was_held;
}

bool memory_source_hold_throughout(struct memory_source *source, source_work *work, void *context, struct error *error)
{
    if (source->is_still)
        return memory_source_hold(source, work, context);
    return hold(&(struct hold_job){.source = source, .work = work, .context = context}, error);
}
