#include "daemon/snapshots/snapshotter.h"

#include "base/clock.h"
#include "process/timebase.h"

/* A share of N is one part in N. */
enum {
    /* Looks take at most a share of the time. But a look during an import costs much, and a short job's work may follow
     * at once, so the next is put off by no more than a share of the process's age. */
    SHORTEST_LOOK_MS = 25,
    LOOK_COST_SHARE = 100,
    LOOK_AGE_SHARE = 50,

    /* Growth counts from the size at which it can be a finding. */
    LEAST_NATIVE_GAIN = 16 << 10,
    LEAST_PYTHON_GAIN = 1 << 20,
    LEAST_GAIN_SHARE = 200, /* of the process's anonymous memory */
    NEWS_SHARE = 8,         /* a gain of less than this share of all gains adds nothing to the last snapshot */
    /* A young process may end, or return from the function that holds the leak, sooner than it can be read. */
    YOUNG_MS = 60000,
    LARGEST_COPY = 1 << 30,

    /* A limit is near when the room under it is less than the first share, and until it is more than the second. */
    NEAR_LIMIT_SHARE = 5,
    FAR_FROM_LIMIT_SHARE = 3,
    NOTABLE_IN_LIMIT_SHARE = 10, /* a smaller process is not the cause, unless it grows */

    /* If the snapshots show what has grown, the program waits at its end for no longer than any pause, of which this
     * leaves a part for letting it go. It gets a last one only if its memory can be copied in that time, and the
     * analysis takes at most a share of its life, or SHORTEST_FINISH_MS. */
    PAUSE_MS = 85,
    LARGEST_COPY_IN_PAUSE = 96 << 20,
    FINISH_SHARE = 10,
    SHORTEST_FINISH_MS = 1000,
    /* These hold if the answer would be lost otherwise. */
    LONGEST_END_WAIT_MS = 2000,
    LONGEST_TURN_MS = 1500, /* of that wait, for another snapshot to be finished */
    LONGEST_FINISH_MS = 10000,

    LEAST_DETACHED_BYTES = 4 << 20,
    DETACH_TURN_MS = 10000,
    DETACH_FINISH_MS = 60000,
};

void snapshotter_deinit(struct snapshotter *snapshotter)
{
    growth_watch_deinit(&snapshotter->watch);
}

static const struct traced_process *process_of(const struct snapshotter *snapshotter)
{
    return snapshotter->runner.inspector->process;
}

static bool is_ending(const struct snapshotter *snapshotter)
{
    const struct announced_end *end = &process_of(snapshotter)->end;

    return end->teardown_request || end->exit_code != STORE_UNKNOWN || end->exec_path;
}

static uint64_t anonymous_bytes(const struct snapshotter *snapshotter)
{
    return inspector_anonymous_bytes(snapshotter->runner.inspector);
}

static int64_t age_ms(const struct snapshotter *snapshotter)
{
    return timebase_now_ms() - process_of(snapshotter)->row.started_ms;
}

static void look(struct snapshotter *snapshotter)
{
    struct accounts *accounts = snapshotter->runner.inspector->accounts;
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    growth_watch_look(&snapshotter->watch, &accounts->counters, accounts->heaps,
                      process_of(snapshotter)->modules.stack_table,
                      accounts->ms - process_of(snapshotter)->row.started_ms);
    snapshotter->gains = growth_watch_add_up(&snapshotter->watch);
    int64_t by_cost = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * LOOK_COST_SHARE / NS_PER_MS;
    int64_t by_age = age_ms(snapshotter) / LOOK_AGE_SHARE;
    snapshotter->next_look_ms = timebase_now_ms() + MAX(MIN(by_cost, by_age), SHORTEST_LOOK_MS);
}

static void cover_gains(struct snapshotter *snapshotter)
{
    growth_watch_cover(&snapshotter->watch);
    snapshotter->gains = growth_watch_add_up(&snapshotter->watch);
}

static bool is_notable(const struct snapshotter *snapshotter, uint64_t gain)
{
    uint64_t least = process_of(snapshotter)->flags.has_python ? LEAST_PYTHON_GAIN : LEAST_NATIVE_GAIN;

    return gain >= MAX(least, anonymous_bytes(snapshotter) / LEAST_GAIN_SHARE);
}

/* Otherwise the latest snapshot is recent: it has at least half of what each stack has gained. */
static bool has_doubled(const struct snapshotter *snapshotter)
{
    return is_notable(snapshotter, snapshotter->gains.doubled_bytes);
}

static bool makes_stale(const struct snapshotter *snapshotter, uint64_t gain)
{
    return gain / STALE_FACTOR >= snapshotter->gain_shown;
}

static bool is_growth_due(const struct snapshotter *snapshotter)
{
    const struct snapshot_runner *runner = &snapshotter->runner;
    bool skips_rest = !runner->failures && makes_stale(snapshotter, snapshotter->gains.bytes);

    return has_doubled(snapshotter) && (skips_rest || timebase_now_ms() >= runner->rested_ms);
}

static bool is_near_limit(const struct snapshotter *snapshotter)
{
    const struct oom_watch *oom = &snapshotter->runner.inspector->oom;

    return oom->room_bytes < oom->limit_bytes / NEAR_LIMIT_SHARE &&
           (anonymous_bytes(snapshotter) >= oom->limit_bytes / NOTABLE_IN_LIMIT_SHARE ||
            is_notable(snapshotter, snapshotter->gains.bytes));
}

static enum job_method copy_if_small(const struct snapshotter *snapshotter)
{
    return anonymous_bytes(snapshotter) <= LARGEST_COPY ? JOB_COPIES : JOB_READS;
}

static enum job_method choose_growth_method(const struct snapshotter *snapshotter)
{
    return age_ms(snapshotter) < YOUNG_MS ? copy_if_small(snapshotter) : JOB_READS;
}

/* Returns false if it has to wait for its turn. */
static bool try_to_start(struct snapshotter *snapshotter, enum snapshot_reason reason, enum job_method method)
{
    if (!snapshot_runner_try(&snapshotter->runner, reason, method))
        return false;
    if (snapshotter->runner.job)
        cover_gains(snapshotter);
    snapshotter->gain_at_start = snapshotter->gains.bytes;
    return true;
}

static void advance(struct snapshotter *snapshotter)
{
    struct snapshot_runner *runner = &snapshotter->runner;
    const struct snapshot_job *job = runner->job;

    /* Reports show the latest snapshot, so one that lacks what had grown is worse than none. */
    if (job->order.reason == SNAPSHOT_GROWTH && !job->has_listed) {
        if (job->has_read)
            look(snapshotter);
        if (job->has_read && job->is_copied && (!is_ending(snapshotter) || job->reason == SNAPSHOT_TEARDOWN))
            cover_gains(snapshotter);
        if (snapshotter->gains.bytes < snapshotter->gain_at_start / 2)
            snapshot_runner_cancel(runner, "what had grown was freed");
    }
    bool has_failed = !snapshot_runner_advance(runner);
    if (has_failed && !snapshotter->has_released)
        growth_watch_uncover(&snapshotter->watch);
    if (has_failed || runner->job)
        return;
    growth_watch_confirm(&snapshotter->watch);
    snapshotter->gain_shown = MAX(snapshotter->gain_shown, snapshotter->gain_at_start);
}

static void start_automatic_if_due(struct snapshotter *snapshotter)
{
    const struct oom_watch *oom = &snapshotter->runner.inspector->oom;

    if (is_ending(snapshotter))
        return;
    if (oom->room_bytes > oom->limit_bytes / FAR_FROM_LIMIT_SHARE)
        snapshotter->has_seen_limit = false;
    if (!snapshotter->has_seen_limit && is_near_limit(snapshotter))
        snapshotter->has_seen_limit = try_to_start(snapshotter, SNAPSHOT_LIMIT, JOB_READS);
    else if (is_growth_due(snapshotter))
        try_to_start(snapshotter, SNAPSHOT_GROWTH, choose_growth_method(snapshotter));
}

/* What has grown so far is about to be torn down, so it is no reason for another snapshot. */
static void end_wait(struct snapshotter *snapshotter)
{
    const struct snapshot_job *job = snapshotter->runner.job;

    if (job && !job->has_listed)
        snapshot_runner_cancel(&snapshotter->runner, "the process began to exit");
    cover_gains(snapshotter);
    snapshotter->has_released = true;
    snapshotter->release_ms = 0;
}

void snapshotter_poll(struct snapshotter *snapshotter)
{
    const struct announced_end *end = &process_of(snapshotter)->end;
    struct snapshot_runner *runner = &snapshotter->runner;

    /* The reply to another thread has let the program go on. */
    if (snapshotter->release_ms && !end->teardown_request && !end->scan_request)
        end_wait(snapshotter);
    if (runner->gate->takes_automatic && timebase_now_ms() >= snapshotter->next_look_ms)
        look(snapshotter);
    if (runner->job)
        advance(snapshotter);
    if (runner->job)
        return;
    const struct snapshot_request *request = runner->request;
    if (request)
        try_to_start(snapshotter, SNAPSHOT_REQUESTED, request->stops ? JOB_STOPS : JOB_READS);
    else if (runner->gate->takes_automatic)
        start_automatic_if_due(snapshotter);
}

bool snapshotter_is_active(const struct snapshotter *snapshotter)
{
    const struct snapshot_runner *runner = &snapshotter->runner;

    return runner->job || runner->request || (!runner->failures && has_doubled(snapshotter)) ||
           (runner->gate->takes_automatic && !snapshotter->has_seen_limit && is_near_limit(snapshotter));
}

bool snapshotter_is_alert(const struct snapshotter *snapshotter)
{
    return snapshotter->release_ms || (snapshotter->watch.has_candidate && age_ms(snapshotter) < YOUNG_MS);
}

/* How long the daemon may go on with a snapshot after the end of a program that has a recent one. */
static int64_t choose_short_finish_ms(const struct snapshotter *snapshotter)
{
    int64_t by_age = age_ms(snapshotter) / FINISH_SHARE;

    return MIN(MAX(by_age, SHORTEST_FINISH_MS), LONGEST_FINISH_MS);
}

/* Whether the snapshots lack nearly all that some stacks have gained, and that is a good part of all gains. A job that
 * has yet to read the process has covered the gains ahead of time. */
static bool would_lose_answer(const struct snapshotter *snapshotter)
{
    struct gains gains = snapshotter->gains;
    uint64_t missing = snapshot_runner_needs_process(&snapshotter->runner) ? gains.unshown_bytes : gains.stale_bytes;

    return is_notable(snapshotter, missing) && missing >= gains.bytes / NEWS_SHARE;
}

static bool wants_last_snapshot(const struct snapshotter *snapshotter)
{
    struct gains gains = snapshotter->gains;
    int64_t expected_ms = snapshot_runner_expect_ms(&snapshotter->runner);

    if (would_lose_answer(snapshotter))
        return expected_ms <= (copy_if_small(snapshotter) == JOB_COPIES ? LONGEST_FINISH_MS : LONGEST_END_WAIT_MS);
    if (!is_notable(snapshotter, gains.uncovered_bytes) || gains.uncovered_bytes < gains.bytes / NEWS_SHARE)
        return false;
    return !snapshotter->runner.job && anonymous_bytes(snapshotter) <= LARGEST_COPY_IN_PAUSE &&
           expected_ms <= choose_short_finish_ms(snapshotter);
}

/* The job shows the program as it ended. Reports take the time after the row's for the wait, and not for a rest. */
static void date_as_last(struct snapshotter *snapshotter)
{
    snapshotter->runner.job->reason = SNAPSHOT_TEARDOWN;
    snapshotter->runner.job->ms = snapshotter->finished_ms;
}

static void begin_end_wait(struct snapshotter *snapshotter)
{
    struct snapshot_runner *runner = &snapshotter->runner;
    int64_t now_ms = timebase_now_ms();

    look(snapshotter);
    bool is_needed = would_lose_answer(snapshotter) ||
                     (snapshot_runner_needs_process(runner) &&
                      (!runner->stored.has_holders || runner->job->order.reason == SNAPSHOT_REQUESTED));
    snapshotter->release_ms = now_ms + (is_needed ? LONGEST_END_WAIT_MS : PAUSE_MS);
    snapshotter->start_by_ms = 0;
    snapshotter->finished_ms = now_ms;
    if (snapshot_runner_needs_process(runner) && runner->job->order.method == JOB_COPIES &&
        !runner->job->is_cancelled) {
        date_as_last(snapshotter);
        return;
    }
    if (!wants_last_snapshot(snapshotter))
        return;
    snapshotter->start_by_ms = now_ms + (is_needed ? LONGEST_TURN_MS : PAUSE_MS / 4);
    /* A copy lets the program go much sooner than a read would. */
    if (snapshot_runner_needs_process(runner) && runner->job->order.reason == SNAPSHOT_GROWTH &&
        copy_if_small(snapshotter) == JOB_COPIES)
        snapshot_runner_cancel(runner, "the process began to exit");
}

bool snapshotter_delays_end(struct snapshotter *snapshotter)
{
    struct snapshot_runner *runner = &snapshotter->runner;

    if (!runner->gate->takes_automatic || runner->gate->is_closed)
        return false;
    if (!snapshotter->release_ms)
        begin_end_wait(snapshotter);
    int64_t now_ms = timebase_now_ms();
    if (now_ms < snapshotter->start_by_ms) {
        if (!try_to_start(snapshotter, SNAPSHOT_TEARDOWN, copy_if_small(snapshotter)))
            return true;
        snapshotter->start_by_ms = 0;
        if (runner->job)
            date_as_last(snapshotter);
    }
    /* The recorded blocks must be listed before the program frees them. */
    const struct snapshot_job *job = runner->job;
    if (job && !job->has_listed && !job->is_cancelled && (job->has_read || now_ms < snapshotter->release_ms))
        return true;
    end_wait(snapshotter);
    return false;
}

void snapshotter_note_end(struct snapshotter *snapshotter)
{
    struct snapshot_runner *runner = &snapshotter->runner;
    const struct snapshot_job *job = runner->job;

    snapshotter->start_by_ms = 0;
    if (process_of(snapshotter)->flags.was_told_to_detach) {
        /* A job that is still reading the process itself sees it as it is now. */
        bool is_covered = snapshot_runner_needs_process(runner) && job->order.method != JOB_COPIES;

        if (runner->gate->takes_automatic && !is_covered &&
            (anonymous_bytes(snapshotter) >= LEAST_DETACHED_BYTES || has_doubled(snapshotter)))
            snapshotter->start_by_ms = timebase_now_ms() + DETACH_TURN_MS;
        if (job)
            snapshot_runner_limit(runner, DETACH_FINISH_MS);
    } else if (snapshot_runner_needs_process(runner)) {
        snapshot_runner_cancel(runner, "the process, or its recording, ended");
    } else if (job) {
        bool is_spare = runner->stored.has_holders && job->order.reason != SNAPSHOT_TEARDOWN &&
                        !makes_stale(snapshotter, snapshotter->gain_at_start);

        snapshot_runner_limit(runner, is_spare ? choose_short_finish_ms(snapshotter) : LONGEST_FINISH_MS);
    }
}

bool snapshotter_finish(struct snapshotter *snapshotter)
{
    struct snapshot_runner *runner = &snapshotter->runner;

    if (runner->job)
        advance(snapshotter);
    if (timebase_now_ms() < snapshotter->start_by_ms && !runner->gate->is_closed) {
        if (!try_to_start(snapshotter, SNAPSHOT_DETACH, JOB_READS))
            return false;
        snapshotter->start_by_ms = 0;
        if (runner->job)
            snapshot_runner_limit(runner, DETACH_FINISH_MS);
    }
    return !runner->job;
}
