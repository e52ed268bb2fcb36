#include "daemon/snapshots/snapshotter.h"

#include "base/clock.h"
#include "process/memory_budget.h"
#include "process/spare_descriptors.h"
#include "process/timebase.h"

/* A share of N is one part in N. */
enum {
    SHORTEST_LOOK_MS = 25,
    LOOK_COST_FACTOR = 100,

    /* Growth counts from the size at which it can be a finding. */
    LEAST_NATIVE_GAIN = 16 << 10,
    LEAST_PYTHON_GAIN = 1 << 20,
    LEAST_GAIN_SHARE = 200, /* of the process's anonymous memory */
    NEWS_SHARE = 8,         /* a gain of less than this share of all gains adds nothing to the last snapshot */
    /* The rest after a snapshot is this many times as long as that took, and doubles with each failure. */
    REST_FACTOR = 4,
    SHORTEST_REST_MS = 250,
    MOST_DOUBLINGS = 16,
    /* A young process may end, or return from the function that holds the leak, sooner than it can be read. */
    YOUNG_MS = 60000,
    LARGEST_COPY = 1 << 30,

    /* A limit is near when the room under it is less than the first share, and until it is more than the second. */
    NEAR_LIMIT_SHARE = 5,
    FAR_FROM_LIMIT_SHARE = 3,
    NOTABLE_IN_LIMIT_SHARE = 10, /* a smaller process is not the cause, unless it grows */
    LEAST_BUDGET = 8 << 20,
    RESERVE_SHARE = 8, /* a snapshot is given up when only this share of the room that it began with is left */
    ROOM_CHECK_MS = 50,

    /* A program that has a recent snapshot gets a last one only if its memory can be copied in about PAUSE_MS, and the
     * rest takes at most a share of its life, or SHORTEST_FINISH_MS. */
    PAUSE_MS = 100,
    QUICK_COPY = 256 << 20,
    FINISH_SHARE = 10,
    SHORTEST_FINISH_MS = 1000,
    /* These hold for a program that has none. */
    LONGEST_END_WAIT_MS = 3000,
    LONGEST_FINISH_MS = 10000,

    LEAST_DETACHED_BYTES = 4 << 20,
    DETACH_TURN_MS = 10000,
    DETACH_FINISH_MS = 60000,
};

#define NEVER INT64_MAX

void snapshotter_init(struct snapshotter *snapshotter, struct inspector *inspector, struct snapshot_gate *gate,
                      void (*wake)(void *context), void *context)
{
    /* The request is left alone, since one may have been offered already. */
    snapshotter->inspector = inspector;
    snapshotter->gate = gate;
    snapshotter->wake = wake;
    snapshotter->context = context;
}

void snapshotter_deinit(struct snapshotter *snapshotter)
{
    growth_watch_deinit(&snapshotter->watch);
}

bool snapshotter_offer(struct snapshotter *snapshotter, struct snapshot_request *request)
{
    struct snapshot_request *none = NULL;

    return atomic_compare_exchange_strong(&snapshotter->request, &none, request);
}

static void fail_request(struct snapshotter *snapshotter, const char *message)
{
    struct snapshot_request *request = atomic_exchange(&snapshotter->request, NULL);

    if (!request)
        return;
    error_set(&request->error, "%s", message);
    request->is_done = true;
}

void snapshotter_refuse(struct snapshotter *snapshotter)
{
    fail_request(snapshotter, "the recording of that process has just ended; try again");
}

static uint64_t anonymous_bytes(const struct snapshotter *snapshotter)
{
    const struct rss_poller *poller = &snapshotter->inspector->poller;

    return poller->anonymous ?: poller->rss;
}

static int64_t age_ms(const struct snapshotter *snapshotter)
{
    return timebase_now_ms() - snapshotter->inspector->process->row.started_ms;
}

static void look(struct snapshotter *snapshotter)
{
    struct accounts *accounts = snapshotter->inspector->accounts;
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    growth_watch_look(&snapshotter->watch, &accounts->counters, accounts->heaps,
                      snapshotter->inspector->process->modules.stack_table, accounts->ms);
    snapshotter->gains = growth_watch_add_up(&snapshotter->watch);
    int64_t by_cost = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * LOOK_COST_FACTOR / NS_PER_MS;
    snapshotter->next_look_ms = timebase_now_ms() + MAX(by_cost, SHORTEST_LOOK_MS);
}

static void cover_gains(struct snapshotter *snapshotter)
{
    growth_watch_cover(&snapshotter->watch);
    snapshotter->gains = growth_watch_add_up(&snapshotter->watch);
}

static bool is_notable(const struct snapshotter *snapshotter, uint64_t gain)
{
    uint64_t least = snapshotter->inspector->process->flags.has_python ? LEAST_PYTHON_GAIN : LEAST_NATIVE_GAIN;

    return gain >= MAX(least, anonymous_bytes(snapshotter) / LEAST_GAIN_SHARE);
}

static bool has_doubled(const struct snapshotter *snapshotter)
{
    return is_notable(snapshotter, snapshotter->gains.doubled_bytes);
}

static bool is_near_limit(const struct snapshotter *snapshotter)
{
    const struct oom_watch *oom = &snapshotter->inspector->oom;

    return oom->room_bytes < oom->limit_bytes / NEAR_LIMIT_SHARE &&
           (anonymous_bytes(snapshotter) >= oom->limit_bytes / NOTABLE_IN_LIMIT_SHARE ||
            is_notable(snapshotter, snapshotter->gains.bytes));
}

/* Taking a snapshot. */

static struct earlier_memory find_earlier_memory(const struct inspector *inspector)
{
    CLEANUP(scan_input_deinit) struct scan_input input = {0};
    struct earlier_memory earlier = {0};
    struct error ignored;

    if (inspector->earlier.mappings.count &&
        scan_input_read(&input, inspector->process, inspector->accounts, inspector->earlier, &ignored))
        earlier_memory_find(&earlier, &input.space);
    return earlier;
}

static struct snapshot_job *start_job(struct snapshotter *snapshotter, enum snapshot_reason reason,
                                      enum job_method method, struct error *error)
{
    const struct inspector *inspector = snapshotter->inspector;
    uint64_t budget = memory_budget_find();

    budget -= MIN(budget, recorded_blocks_estimate_bytes(inspector->accounts));
    if (budget < LEAST_BUDGET) {
        error_set(error, "it has no memory to spare for a snapshot; add -o FILE, and run that outside the job's limit");
        return NULL;
    }
    if (!spare_descriptors_are_free(SPARE_DESCRIPTORS / 2)) {
        error_set(error, "it has no descriptors to spare for a snapshot; add -o FILE");
        return NULL;
    }
    struct job_order order = {reason, method, snapshotter->number + 1, budget, snapshotter->wake, snapshotter->context};
    return snapshot_job_start(order, inspector->process, inspector->accounts, find_earlier_memory(inspector), error);
}

static void rest(struct snapshotter *snapshotter, int64_t took_ms)
{
    int64_t rest_ms = MAX(took_ms * REST_FACTOR, SHORTEST_REST_MS);

    snapshotter->rested_ms = timebase_now_ms() + (rest_ms << MIN(snapshotter->failures, MOST_DOUBLINGS));
}

/* Returns false if it has to wait for its turn. */
static bool try_to_start(struct snapshotter *snapshotter, enum snapshot_reason reason, enum job_method method)
{
    struct error error;

    if (snapshotter->job || snapshotter->gate->is_closed || atomic_exchange(&snapshotter->gate->is_busy, true))
        return false;
    snapshotter->job = start_job(snapshotter, reason, method, &error);
    if (!snapshotter->job) {
        snapshotter->gate->is_busy = false;
        if (reason == SNAPSHOT_REQUESTED)
            fail_request(snapshotter, error.message);
        snapshotter->failures++;
        rest(snapshotter, 0);
        return true;
    }
    cover_gains(snapshotter);
    snapshotter->gain_at_start = snapshotter->gains.bytes;
    snapshotter->anonymous_at_start = anonymous_bytes(snapshotter);
    snapshotter->deadline_ms = NEVER;
    snapshotter->why_cancelled = NULL;
    return true;
}

static void cancel(struct snapshotter *snapshotter, const char *reason)
{
    if (!snapshotter->why_cancelled)
        snapshotter->why_cancelled = reason;
    snapshotter->job->is_cancelled = true;
}

static bool is_running_out_of_room(struct snapshotter *snapshotter)
{
    if (timebase_now_ms() < snapshotter->next_room_check_ms)
        return false;
    snapshotter->next_room_check_ms = timebase_now_ms() + ROOM_CHECK_MS;
    return memory_budget_find() < snapshotter->job->order.memory_budget / RESERVE_SHARE;
}

static void cancel_if_needed(struct snapshotter *snapshotter)
{
    const struct snapshot_job *job = snapshotter->job;
    const struct snapshot_request *request = snapshotter->request;

    if (snapshotter->gate->is_closed)
        cancel(snapshotter, "it is stopping");
    if (timebase_now_ms() >= snapshotter->deadline_ms)
        cancel(snapshotter, "reading the process took too long");
    if (is_running_out_of_room(snapshotter))
        cancel(snapshotter, "memory was about to run out");
    if (job->order.reason == SNAPSHOT_REQUESTED && request->is_abandoned)
        cancel(snapshotter, "nobody waits for it");
    /* Reports show the latest snapshot, and this one would lack what had grown. */
    if (job->order.reason == SNAPSHOT_GROWTH && !job->has_read &&
        snapshotter->gains.bytes < snapshotter->gain_at_start / 2)
        cancel(snapshotter, "what had grown was freed");
}

static void store(struct snapshotter *snapshotter, const struct snapshot_job *job, int64_t took_ms)
{
    buffer_put(&snapshotter->inspector->rows->bytes, job->rows.bytes.items, job->rows.bytes.count);
    snapshotter->inspector->has_unsaved_snapshot = true;
    snapshotter->number = job->order.number;
    snapshotter->had_holders = job->has_holders;
    snapshotter->ms_per_byte = (double)took_ms / (double)MAX(snapshotter->anonymous_at_start, 1);
    snapshotter->failures = 0;
    if (job->order.reason != SNAPSHOT_REQUESTED)
        return;
    struct snapshot_request *request = atomic_exchange(&snapshotter->request, NULL);
    request->process_id = job->process_id;
    request->number = job->order.number;
    request->is_done = true;
}

static void note_failure(struct snapshotter *snapshotter, const struct snapshot_job *job)
{
    struct traced_process *process = snapshotter->inspector->process;
    const char *cause = snapshotter->why_cancelled ?: job->error.message;
    AUTO_FREE char *message = text_format("the snapshot was given up, because %s", cause);

    growth_watch_uncover(&snapshotter->watch);
    snapshotter->failures++;
    if (job->order.reason == SNAPSHOT_REQUESTED)
        fail_request(snapshotter, snapshotter->why_cancelled ? message : cause);
    if (job->order.reason == SNAPSHOT_DETACH && timebase_now_ms() >= snapshotter->deadline_ms)
        warnings_add(&process->warnings, false, "at the detach, %s; run 'memtrack snapshot %d'", message,
                     process->row.pid);
}

static void advance_job(struct snapshotter *snapshotter)
{
    struct snapshot_job *job = snapshotter->job;

    cancel_if_needed(snapshotter);
    if (!snapshot_job_advance(job, snapshotter->inspector->accounts))
        return;
    int64_t took_ms = timebase_now_ms() - job->ms;
    /* One that had no room to find holders would hide an earlier one that has them. */
    bool is_useful = job->has_holders || !snapshotter->had_holders || job->order.reason == SNAPSHOT_REQUESTED;
    if (!job->has_succeeded)
        note_failure(snapshotter, job);
    else if (is_useful)
        store(snapshotter, job, took_ms);
    rest(snapshotter, took_ms);
    snapshot_job_destroy(job);
    snapshotter->job = NULL;
    snapshotter->gate->is_busy = false;
}

/* While the process runs. */

static enum job_method copy_if_small(const struct snapshotter *snapshotter)
{
    return anonymous_bytes(snapshotter) <= LARGEST_COPY ? JOB_COPIES : JOB_READS;
}

static void start_if_wanted(struct snapshotter *snapshotter)
{
    const struct snapshot_request *request = snapshotter->request;
    const struct announced_end *end = &snapshotter->inspector->process->end;
    const struct oom_watch *oom = &snapshotter->inspector->oom;
    bool is_ending = end->teardown_request || end->exit_code != STORE_UNKNOWN || end->exec_path;

    if (oom->room_bytes > oom->limit_bytes / FAR_FROM_LIMIT_SHARE)
        snapshotter->has_seen_limit = false;
    if (request)
        try_to_start(snapshotter, SNAPSHOT_REQUESTED, request->stops ? JOB_STOPS : JOB_READS);
    else if (!snapshotter->gate->takes_automatic || is_ending)
        return;
    else if (!snapshotter->has_seen_limit && is_near_limit(snapshotter))
        snapshotter->has_seen_limit = try_to_start(snapshotter, SNAPSHOT_LIMIT, JOB_READS);
    else if (timebase_now_ms() >= snapshotter->rested_ms && has_doubled(snapshotter))
        try_to_start(snapshotter, SNAPSHOT_GROWTH,
                     age_ms(snapshotter) < YOUNG_MS ? copy_if_small(snapshotter) : JOB_READS);
}

void snapshotter_poll(struct snapshotter *snapshotter)
{
    bool has_just_read = snapshotter->job && snapshot_job_is_listing(snapshotter->job);

    if (snapshotter->gate->takes_automatic && !has_just_read && timebase_now_ms() >= snapshotter->next_look_ms)
        look(snapshotter);
    if (snapshotter->job)
        advance_job(snapshotter);
    if (!snapshotter->job)
        start_if_wanted(snapshotter);
}

bool snapshotter_is_active(const struct snapshotter *snapshotter)
{
    return snapshotter->job || snapshotter->request || snapshotter->end_wait.is_on ||
           (!snapshotter->failures && has_doubled(snapshotter));
}

bool snapshotter_has_work(const struct snapshotter *snapshotter)
{
    return snapshotter->job && snapshot_job_is_listing(snapshotter->job);
}

bool snapshotter_needs_process(const struct snapshotter *snapshotter)
{
    return snapshotter->job && !snapshotter->job->has_read;
}

/* At the end. */

/* How long the daemon may go on with a snapshot after the program has ended. */
static int64_t choose_finish_ms(const struct snapshotter *snapshotter, bool has_recent)
{
    int64_t by_age = MAX(age_ms(snapshotter) / FINISH_SHARE, SHORTEST_FINISH_MS);

    return has_recent ? MIN(by_age, LONGEST_FINISH_MS) : LONGEST_FINISH_MS;
}

static void limit_job(struct snapshotter *snapshotter, int64_t limit_ms)
{
    if (snapshotter->job && snapshotter->job->order.reason != SNAPSHOT_REQUESTED)
        snapshotter->deadline_ms = MIN(snapshotter->deadline_ms, timebase_now_ms() + limit_ms);
}

static void begin_end_wait(struct snapshotter *snapshotter)
{
    int64_t now_ms = timebase_now_ms();

    look(snapshotter);
    struct gains gains = snapshotter->gains;
    bool has_copy = snapshotter->job && snapshotter->job->has_read && !snapshotter->job->is_cancelled;
    bool has_any = snapshotter->had_holders || has_copy;
    bool has_news = is_notable(snapshotter, gains.uncovered_bytes) && gains.uncovered_bytes >= gains.bytes / NEWS_SHARE;
    uint64_t anonymous = anonymous_bytes(snapshotter);
    int64_t expected_ms = (int64_t)(snapshotter->ms_per_byte * (double)anonymous);
    bool is_quick = anonymous <= QUICK_COPY && expected_ms <= choose_finish_ms(snapshotter, true);
    bool is_feasible = expected_ms <= (anonymous <= LARGEST_COPY ? LONGEST_FINISH_MS : LONGEST_END_WAIT_MS);
    bool is_needed = !has_any || (!snapshotter->job && has_doubled(snapshotter));

    snapshotter->end_wait = (struct end_wait){true, now_ms, now_ms + (is_needed ? LONGEST_END_WAIT_MS : PAUSE_MS)};
    if (has_news && is_feasible && (is_needed || is_quick) && !snapshotter_needs_process(snapshotter))
        snapshotter->end_wait.start_by_ms = snapshotter->end_wait.release_ms;
}

bool snapshotter_delays_end(struct snapshotter *snapshotter)
{
    struct end_wait *wait = &snapshotter->end_wait;

    if (!snapshotter->gate->takes_automatic)
        return false;
    if (!wait->is_on)
        begin_end_wait(snapshotter);
    int64_t now_ms = timebase_now_ms();
    if (now_ms < wait->start_by_ms) {
        if (!try_to_start(snapshotter, SNAPSHOT_TEARDOWN, copy_if_small(snapshotter)))
            return true;
        wait->start_by_ms = now_ms;
        wait->release_ms = now_ms + LONGEST_END_WAIT_MS;
    }
    /* The recorded blocks must be listed before the program frees them. */
    const struct snapshot_job *job = snapshotter->job;
    if (job && !job->has_listed && !job->is_cancelled && (job->has_read || now_ms < wait->release_ms))
        return true;
    if (snapshotter_needs_process(snapshotter))
        cancel(snapshotter, "the process began to exit");
    cover_gains(snapshotter);
    wait->is_on = false;
    return false;
}

void snapshotter_note_end(struct snapshotter *snapshotter)
{
    const struct traced_process *process = snapshotter->inspector->process;
    bool wants_last = snapshotter->gate->takes_automatic && process->flags.was_told_to_detach &&
                      (anonymous_bytes(snapshotter) >= LEAST_DETACHED_BYTES || has_doubled(snapshotter));
    bool is_requested = snapshotter->job && snapshotter->job->order.reason == SNAPSHOT_REQUESTED;

    snapshotter->end_wait = (struct end_wait){0};
    if (wants_last && !is_requested) {
        snapshotter->end_wait.start_by_ms = timebase_now_ms() + DETACH_TURN_MS;
        /* One that is under way is of the process as it is now, unless it works on a copy. */
        if (snapshotter_needs_process(snapshotter) && snapshotter->job->order.method == JOB_READS)
            snapshotter->end_wait.start_by_ms = 0;
    }
    if (process->flags.was_told_to_detach)
        limit_job(snapshotter, DETACH_FINISH_MS);
    else if (snapshotter_needs_process(snapshotter))
        cancel(snapshotter, "the process, or its recording, ended");
    else if (snapshotter->job && snapshotter->job->order.reason == SNAPSHOT_TEARDOWN)
        limit_job(snapshotter, LONGEST_FINISH_MS);
    else
        limit_job(snapshotter, choose_finish_ms(snapshotter, snapshotter->had_holders));
}

bool snapshotter_finish(struct snapshotter *snapshotter)
{
    struct end_wait *wait = &snapshotter->end_wait;

    if (snapshotter->job)
        advance_job(snapshotter);
    if (timebase_now_ms() < wait->start_by_ms && !snapshotter->gate->is_closed) {
        if (!try_to_start(snapshotter, SNAPSHOT_DETACH, JOB_READS))
            return false;
        wait->start_by_ms = 0;
        limit_job(snapshotter, DETACH_FINISH_MS);
    }
    return !snapshotter->job;
}
