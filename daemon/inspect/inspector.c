#include "daemon/inspect/inspector.h"

#include <signal.h>

#include "base/clock.h"
#include "base/units.h"
#include "daemon/inspect/scan_rows.h"
#include "process/spare_descriptors.h"
#include "process/timebase.h"
#include "scan/scan.h"

enum {
    /* Samples thin out as the process ages, and never take more than one part in COST_FACTOR of the time. */
    SHORTEST_INTERVAL_MS = 40,
    LONGEST_INTERVAL_MS = 5000,
    SAMPLES_PER_AGE = 30,
    COST_FACTOR = 25,
    /* A large rise over the highest sample so far is sampled at once. A small one is sampled when it has stopped, if
     * the time can be spared. A share of N is one part in N. */
    LARGE_RISE_SHARE = 5,
    SMALL_RISE_SHARE = 32,
    SMALL_RISE_BYTES = 4 << 20,
    /* A peak that has risen by both of these is committed at once, and again after FOLLOW_UP_MS. By then the rise may
     * have ended, and its stacks have their names. */
    URGENT_BYTES = 64 << 20,
    URGENT_SHARE = 8,
    FOLLOW_UP_MS = 100,
    /* A scan is tried again if it has stopped a thread inside realloc. */
    MAX_ATTEMPTS = 20,
    RETRY_PAUSE_US = 1000,
};

struct damaged_block {
    uint64_t address;
    enum wire_damage damage;
    int64_t offset;
};

struct scan_attempt {
    struct inspector *inspector;
    bool may_retry;
    bool must_retry;
    bool has_succeeded;
    struct scan_input input;
    struct graph graph;
    struct scan_caveats caveats;
    VECTOR(struct damaged_block) damaged; /* believed only if the process stood still to the end */
    struct error *error;
};

static bool poll_rss(struct inspector *inspector, int32_t tid)
{
    return rss_poller_poll(&inspector->poller, tid, inspector->process->row.id, inspector->rows);
}

void inspector_init(struct inspector *inspector, struct traced_process *process, struct accounts *accounts,
                    struct heap_errors *errors, struct batch *rows, struct inspector_callbacks callbacks)
{
    *inspector = (struct inspector){process, accounts, errors, rows, callbacks, .poller.ms = process->row.started_ms};
    inspector->next_sample_ms = timebase_now_ms() + SHORTEST_INTERVAL_MS / 2;
    inspector->next_poll_ms = inspector->next_sample_ms;
    /* For an attached process, this first row has the high-water mark from before the recording. */
    poll_rss(inspector, process->row.pid);
    oom_watch_poll(&inspector->oom, process->row.pid);
    if (process->row.origin != STARTED_BY_EXEC)
        process_maps_read(&inspector->earlier, process->row.pid);
}

void inspector_deinit(struct inspector *inspector)
{
    rss_sampler_deinit(&inspector->sampler);
    process_maps_deinit(&inspector->earlier);
    oom_watch_deinit(&inspector->oom);
}

static bool deserves_extra_sample(const struct inspector *inspector, int64_t now_ms)
{
    uint64_t highest = inspector->highest_anonymous;
    uint64_t anonymous = inspector->poller.anonymous;

    if (now_ms < inspector->earliest_sample_ms)
        return false;
    if (anonymous > highest + highest / LARGE_RISE_SHARE)
        return true;
    return !inspector->poller.is_rising && now_ms >= inspector->affordable_ms &&
           anonymous > highest + MAX(highest / SMALL_RISE_SHARE, SMALL_RISE_BYTES);
}

/* Polls the process if it is time for that, and returns whether a sample is due. */
static bool poll_if_due(struct inspector *inspector)
{
    int32_t pid = inspector->process->row.pid;
    int64_t now_ms = timebase_now_ms();

    if (now_ms < MIN(inspector->next_poll_ms, inspector->next_sample_ms))
        return false;
    if (poll_rss(inspector, pid))
        oom_watch_poll(&inspector->oom, pid);
    inspector->next_poll_ms = now_ms + (inspector->poller.is_rising ? INSPECTOR_ALERT_MS : SHORTEST_INTERVAL_MS);
    if (now_ms < inspector->next_sample_ms && !deserves_extra_sample(inspector, now_ms))
        return false;
    inspector->highest_anonymous = MAX(inspector->highest_anonymous, inspector->poller.anonymous);
    inspector->earliest_sample_ms = now_ms + SHORTEST_INTERVAL_MS;
    return true;
}

/* Each sample ends with a poll, so a reader knows that the high-water mark is complete up to the last sample. */
static void take_sample(struct inspector *inspector, const struct scan_input *input)
{
    bool was_rising = inspector->poller.is_rising;

    rss_sampler_sample(&inspector->sampler, input, inspector->rows);
    poll_rss(inspector, input->space.living_tid);
    inspector->poller.is_rising |= was_rising;
}

void inspector_sample_if_due(struct inspector *inspector)
{
    struct traced_process *process = inspector->process;
    struct error ignored;

    if (process->end.exec_path || process->end.exit_code != STORE_UNKNOWN || !process->modules.loaded.count ||
        !poll_if_due(inspector) || !spare_descriptors_are_free(SPARE_DESCRIPTORS / 2))
        return;
    /* A sample's cost is its CPU time. By the wall clock, one that was preempted would put off the next by seconds. */
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(scan_input_deinit) struct scan_input input;
    if (scan_input_read(&input, process, inspector->accounts, inspector->earlier, &ignored))
        take_sample(inspector, &input);
    int64_t now_ms = timebase_now_ms();
    int64_t by_cost = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * COST_FACTOR / NS_PER_MS;
    int64_t by_age = MAX((now_ms - process->row.started_ms) / SAMPLES_PER_AGE, SHORTEST_INTERVAL_MS);
    inspector->next_sample_ms = now_ms + MAX(MIN(by_age, LONGEST_INTERVAL_MS), by_cost);
    inspector->affordable_ms = now_ms + by_cost;
}

bool inspector_is_alert(const struct inspector *inspector)
{
    int64_t now_ms = timebase_now_ms();

    return (inspector->poller.is_rising && now_ms <= inspector->next_poll_ms) || now_ms < inspector->follow_up_ms;
}

static uint64_t add_up_heap_peaks(const struct accounts *accounts)
{
    uint64_t bytes = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (heap_state_is_allocator(&accounts->states[heap]) && !accounts->heaps[heap].traits.holds_ranges)
            bytes += accounts->heaps[heap].peak_bytes;
    return bytes;
}

static bool is_urgent_rise(uint64_t saved, uint64_t now)
{
    return now > saved + MAX(saved / URGENT_SHARE, URGENT_BYTES);
}

static bool may_run_out_of_memory(const struct inspector *inspector)
{
    return is_urgent_rise(inspector->saved_peak_rss, inspector->poller.row.rss) ||
           is_urgent_rise(inspector->saved_heap_peaks, add_up_heap_peaks(inspector->accounts)) ||
           inspector->accounts->failures.has_new_stack;
}

bool inspector_has_urgent_news(const struct inspector *inspector)
{
    return may_run_out_of_memory(inspector) || inspector->has_unsaved_snapshot ||
           (inspector->follow_up_ms && timebase_now_ms() >= inspector->follow_up_ms);
}

void inspector_note_save(struct inspector *inspector)
{
    if (may_run_out_of_memory(inspector))
        inspector->follow_up_ms = timebase_now_ms() + FOLLOW_UP_MS;
    else if (timebase_now_ms() >= inspector->follow_up_ms)
        inspector->follow_up_ms = 0;
    inspector->has_unsaved_snapshot = false;
    inspector->saved_peak_rss = inspector->poller.row.rss;
    inspector->saved_heap_peaks = add_up_heap_peaks(inspector->accounts);
}

/* Before Linux 6.15, how a process ended is lost once its parent has waited for it. One that never said that it was
 * exiting may then have been killed, which its cgroup can still tell. */
void inspector_note_end(struct inspector *inspector)
{
    struct process_row *process = &inspector->process->row;
    const struct rss_poller *poller = &inspector->poller;
    const struct heap_row *heap = &inspector->accounts->heaps[HEAP_MALLOC];
    bool is_unknown = process->signal == STORE_UNKNOWN && process->exit_code == STORE_UNKNOWN;

    if (process->signal != SIGKILL && !is_unknown)
        return;
    /* What the process allocated after the last poll is taken to be resident. */
    uint64_t last_size = MAX(poller->rss, heap->peak_ms >= poller->ms ? heap->live_bytes : 0);
    enum killer killer = oom_watch_find_killer(&inspector->oom, last_size);
    if (is_unknown && killer != KILLER_OOM)
        return;
    process->signal = SIGKILL;
    batch_put_kill(inspector->rows, process->id,
                   &(struct kill_row){killer, poller->ms, poller->rss, inspector->oom.limit_bytes});
}

static bool is_any_in_realloc(const struct threads *threads)
{
    VECTOR_EACH (number, &threads->living)
        if (threads_get(threads, *number)->is_moving_block)
            return true;
    return false;
}

static void check_red_zones(struct scan_attempt *attempt, const struct live_set *set)
{
    int memory = attempt->input.space.memory;

    for (const struct live_block *block = set->blocks; block < set->blocks + set->capacity; block++) {
        struct wire_guard guard;
        uint8_t after[WIRE_RED_ZONE];
        int64_t offset = 0;

        /* The sizes differ for a block from pvalloc, which rounds its size up. */
        if (!block->address ||
            pread(memory, &guard, sizeof guard, (off_t)(block->address - sizeof guard)) != sizeof guard ||
            pread(memory, after, sizeof after, (off_t)(block->address + block->size)) != sizeof after ||
            guard.tag != wire_guard_tag(&guard, block->address) || guard.size != block->size)
            continue;
        enum wire_damage damage = wire_guard_judge(&guard, after, &offset);
        if (damage)
            *VECTOR_ADD(&attempt->damaged) = (struct damaged_block){block->address, damage, offset};
    }
}

/* The part of a scan during which the process stands still. */
static void read_process(const struct held_thread *threads, size_t count, void *context)
{
    struct scan_attempt *attempt = context;
    struct inspector *inspector = attempt->inspector;
    struct scan_input *input = &attempt->input;

    error_set(attempt->error, "its records make no sense");
    if (!inspector->callbacks.catch_up(inspector->callbacks.context))
        return;
    attempt->must_retry = attempt->may_retry && is_any_in_realloc(&inspector->process->threads);
    if (attempt->must_retry ||
        !scan_input_read(input, inspector->process, inspector->accounts, inspector->earlier, attempt->error))
        return;
    if (input->space.memory < 0) {
        error_set(attempt->error, "memtrackd may not read it (%s); allow ptrace, as for an attach",
                  strerror(input->space.memory_errno));
        return;
    }
    take_sample(inspector, input);
    scan_input_complete(input, threads, count);
    if (input->target.has_guards)
        check_red_zones(attempt, &inspector->accounts->states[HEAP_MALLOC].blocks);
    attempt->has_succeeded = graph_init(&attempt->graph, &input->sources, attempt->error);
    if (attempt->has_succeeded)
        attempt->caveats = scan_read_pointers(&attempt->graph, &input->target, &input->space);
}

static void stop_and_read(struct scan_attempt *attempt, const struct traced_process *process)
{
    if (process->flags.must_not_be_stopped) {
        error_set(attempt->error, "its seccomp filter might kill it for being stopped; wait for the scan at its exit");
        return;
    }
    for (int number = 1; number == 1 || attempt->must_retry; number++) {
        if (attempt->must_retry)
            usleep(RETRY_PAUSE_US);
        attempt->may_retry = number < MAX_ATTEMPTS;
        attempt->must_retry = false;
        /* A process that was let go early has changed while it was read. */
        if (!hold_process(process->row.pid, read_process, attempt, attempt->error)) {
            attempt->has_succeeded = false;
            attempt->damaged.count = 0;
            return;
        }
    }
}

void inspector_scan(struct inspector *inspector)
{
    struct traced_process *process = inspector->process;
    struct scan_row scan = {
        .process_id = process->row.id, .ms = timebase_now_ms(), .at_exit = process->end.scan_request};
    struct error error;
    struct scan_attempt attempt = {.inspector = inspector, .error = &error};

    if (inspector->accounts->sample_bytes)
        return;
    if (scan.at_exit) {
        /* An exiting process has stopped its threads itself, and has let each finish its realloc. Their list is taken
         * over, since catching up would move it if the process sent more threads. */
        AUTO_FREE struct held_thread *threads = process->end.threads.items;
        size_t count = process->end.threads.count;

        process->end.threads = (__typeof__(process->end.threads)){0};
        read_process(threads, count, &attempt);
    } else {
        stop_and_read(&attempt, process);
    }
    if (attempt.caveats.partly_read_bytes)
        warnings_add(
            &process->warnings, false,
            "this system has no /proc/PID/pagemap, so the scan read only the two ends of mappings that are large "
            "and barely used (%s); a block that is held only from their middle is called lost",
            size_format(attempt.caveats.partly_read_bytes).text);
    scan.held_ms = timebase_now_ms() - scan.ms;
    if (scan.at_exit) {
        inspector->callbacks.reply(inspector->callbacks.context, (uint32_t)process->end.scan_request);
        process->end.scan_request = 0;
    }
    if (attempt.has_succeeded)
        scan_rows_add(inspector->rows, scan, &attempt.graph, &process->modules, inspector->accounts);
    else
        warnings_add(&process->warnings, false, SCAN_FAILURE "%s", error.message);
    if (attempt.caveats.has_blocks_in_roots)
        warnings_add(
            &process->warnings, false,
            "some of its allocator's memory could not be told from other memory, so the scan may have missed leaks");
    graph_deinit(&attempt.graph);
    VECTOR_EACH (block, &attempt.damaged)
        heap_errors_note_damage(inspector->errors, block->damage, block->address, block->offset, 0);
    VECTOR_FREE(&attempt.damaged);
    scan_input_deinit(&attempt.input);
}
