#include "daemon/snapshots/snapshot_runner.h"

#include "process/memory_budget.h"
#include "process/spare_descriptors.h"
#include "process/timebase.h"

enum {
    /* The rest after a snapshot is this many times its processor time, and doubles with each failure. */
    REST_FACTOR = 4,
    SHORTEST_REST_MS = 250,
    MOST_DOUBLINGS = 16,
    LEAST_BUDGET = 8 << 20,
    RESERVE_SHARE = 8, /* a snapshot is given up when only one part in this of the room that it began with is left */
    ROOM_CHECK_MS = 50,
    BYTES_READ_PER_MS = 1 << 20,
};

void snapshot_runner_init(struct snapshot_runner *runner, struct inspector *inspector, struct snapshot_gate *gate,
                          struct job_alarm alarm)
{
    runner->inspector = inspector;
    runner->gate = gate;
    runner->alarm = alarm;
}

bool snapshot_runner_offer(struct snapshot_runner *runner, struct snapshot_request *request)
{
    struct snapshot_request *none = NULL;

    return atomic_compare_exchange_strong(&runner->request, &none, request);
}

static void fail_request(struct snapshot_runner *runner, const char *message)
{
    struct snapshot_request *request = atomic_exchange(&runner->request, NULL);

    if (!request)
        return;
    error_set(&request->error, "%s", message);
    request->is_done = true;
}

void snapshot_runner_refuse(struct snapshot_runner *runner)
{
    fail_request(runner, "the recording of that process has just ended; try again");
}

static struct process_size measure_process(const struct inspector *inspector)
{
    struct process_size size = {.anonymous_bytes = inspector_anonymous_bytes(inspector)};

    for (size_t heap = 0; heap < inspector->accounts->heap_count; heap++)
        size.recorded_blocks += inspector->accounts->heaps[heap].live_blocks;
    return size;
}

int64_t snapshot_runner_expect_ms(const struct snapshot_runner *runner)
{
    struct process_size now = measure_process(runner->inspector);
    struct process_size then = runner->stored.size;
    struct job_cost cost = runner->stored.cost;

    if (!cost.blocks)
        return 0;
    uint64_t new_blocks = now.recorded_blocks - MIN(now.recorded_blocks, then.recorded_blocks);
    uint64_t new_bytes = now.anonymous_bytes - MIN(now.anonymous_bytes, then.anonymous_bytes);
    double by_blocks = (double)cost.processor_ms * (1 + (double)new_blocks / (double)cost.blocks);
    return (int64_t)MIN(by_blocks, INT32_MAX) + (int64_t)(new_bytes / BYTES_READ_PER_MS);
}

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

static struct snapshot_job *start_job(struct snapshot_runner *runner, enum snapshot_reason reason,
                                      enum job_method method, struct error *error)
{
    const struct inspector *inspector = runner->inspector;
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
    struct job_order order = {reason, method, runner->stored.number + 1, budget, runner->alarm};
    return snapshot_job_start(order, inspector->process, inspector->accounts, find_earlier_memory(inspector), error);
}

static void end_turn(struct snapshot_runner *runner, bool has_succeeded, int64_t processor_ms)
{
    int64_t rest_ms = MAX(processor_ms * REST_FACTOR, SHORTEST_REST_MS);

    runner->failures = has_succeeded ? 0 : runner->failures + 1;
    runner->rested_ms = timebase_now_ms() + (rest_ms << MIN(runner->failures, MOST_DOUBLINGS));
    runner->job = NULL;
    runner->gate->is_busy = false;
}

bool snapshot_runner_try(struct snapshot_runner *runner, enum snapshot_reason reason, enum job_method method)
{
    struct error error;

    if (runner->job || runner->gate->is_closed || atomic_exchange(&runner->gate->is_busy, true))
        return false;
    runner->job = start_job(runner, reason, method, &error);
    runner->size_at_start = measure_process(runner->inspector);
    runner->deadline_ms = INT64_MAX;
    runner->why_cancelled = NULL;
    if (runner->job)
        return true;
    if (reason == SNAPSHOT_REQUESTED)
        fail_request(runner, error.message);
    end_turn(runner, false, 0);
    return true;
}

void snapshot_runner_cancel(struct snapshot_runner *runner, const char *reason)
{
    if (!runner->why_cancelled)
        runner->why_cancelled = reason;
    runner->job->is_cancelled = true;
}

void snapshot_runner_limit(struct snapshot_runner *runner, int64_t limit_ms)
{
    int64_t deadline_ms = timebase_now_ms() + limit_ms;

    if (runner->job->order.reason != SNAPSHOT_REQUESTED)
        runner->deadline_ms = MIN(runner->deadline_ms, deadline_ms);
}

static bool is_running_out_of_room(struct snapshot_runner *runner)
{
    if (timebase_now_ms() < runner->next_room_check_ms)
        return false;
    runner->next_room_check_ms = timebase_now_ms() + ROOM_CHECK_MS;
    return memory_budget_find() < runner->job->order.memory_budget / RESERVE_SHARE;
}

static void cancel_if_needed(struct snapshot_runner *runner)
{
    const struct snapshot_request *request = runner->request;

    if (runner->gate->is_closed)
        snapshot_runner_cancel(runner, "memtrackd is stopping");
    if (timebase_now_ms() >= runner->deadline_ms)
        snapshot_runner_cancel(runner, "it took too long");
    if (is_running_out_of_room(runner))
        snapshot_runner_cancel(runner, "memory was about to run out");
    if (runner->job->order.reason == SNAPSHOT_REQUESTED && request->is_abandoned)
        snapshot_runner_cancel(runner, "nobody waits for it");
}

static void store(struct snapshot_runner *runner, const struct snapshot_job *job)
{
    buffer_put(&runner->inspector->rows->bytes, job->rows.bytes.items, job->rows.bytes.count);
    runner->inspector->has_unsaved_snapshot = true;
    runner->stored.number = job->order.number;
    runner->stored.has_holders = job->has_holders;
    runner->stored.size = runner->size_at_start;
    runner->stored.cost = job->cost;
    if (job->order.reason != SNAPSHOT_REQUESTED)
        return;
    struct snapshot_request *request = atomic_exchange(&runner->request, NULL);
    request->process_id = job->process_id;
    request->number = job->order.number;
    request->is_done = true;
}

/* Nobody has asked for an automatic snapshot, so its failure is no news, unless the user was kept waiting for it. */
static void report_failure(struct snapshot_runner *runner, const struct snapshot_job *job)
{
    struct traced_process *process = runner->inspector->process;
    AUTO_FREE char *message = runner->why_cancelled
                                  ? text_format("the snapshot was given up, because %s", runner->why_cancelled)
                                  : text_copy(job->error.message);

    if (job->order.reason == SNAPSHOT_REQUESTED)
        fail_request(runner, message);
    if (job->order.reason == SNAPSHOT_DETACH && timebase_now_ms() >= runner->deadline_ms)
        warnings_add(&process->warnings, false, "at the detach, %s; run 'memtrack snapshot %d'", message,
                     process->row.pid);
}

bool snapshot_runner_advance(struct snapshot_runner *runner)
{
    struct snapshot_job *job = runner->job;

    cancel_if_needed(runner);
    if (!snapshot_job_advance(job, runner->inspector->accounts))
        return true;
    bool has_succeeded = job->has_succeeded;
    /* One that had no room to find holders would hide an earlier one that has them. */
    bool is_useful = job->has_holders || !runner->stored.has_holders || job->order.reason == SNAPSHOT_REQUESTED;
    int64_t processor_ms = job->cost.processor_ms;

    if (!has_succeeded)
        report_failure(runner, job);
    else if (is_useful)
        store(runner, job);
    snapshot_job_destroy(job);
    end_turn(runner, has_succeeded, processor_ms);
    return has_succeeded;
}
