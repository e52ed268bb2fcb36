#include "daemon/inspect/inspector.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

#include "base/constants.h"
#include "daemon/inspect/residency.h"
#include "daemon/inspect/sweep.h"
#include "daemon/inspect/verdicts.h"
#include "process/spare_descriptors.h"

enum {
    /* Samples thin out as the process ages, and never take more than a small share of the time. */
    SHORTEST_INTERVAL_MS = 40,
    LONGEST_INTERVAL_MS = 5000,
    SAMPLES_PER_AGE = 30,
    COST_FACTOR = 25,
    SURGE_SHARE = 5,   /* a rise by a fifth over the highest so far does not wait its turn */
    SUMMIT_SHARE = 32, /* nor does a smaller one that has come to its top, if the time can be spared */
    LEAST_SUMMIT = 4 << 20,
    URGENT_BYTES = 64 << 20, /* a new peak is committed at once if it has gained this, and the share below */
    URGENT_SHARE = 8,
    FOLLOW_UP_MS = 100, /* by then the rise may have ended, and its stacks have their names */
    MAX_ATTEMPTS = 20,
    RETRY_PAUSE_US = 1000,
};

struct damaged_block {
    uint64_t address;
    enum wire_damage damage;
    int64_t offset;
};

struct attempt {
    struct inspector *inspector;
    bool is_last;
    bool must_retry;
    bool is_done;
    struct areas areas;
    struct graph graph;
    struct sweep_findings findings;
    VECTOR(struct damaged_block) damaged; /* believed only if the process stood still to the end */
    struct error *error;
};

static bool glance(struct inspector *inspector, int32_t tid)
{
    struct inspected *inspected = inspector->inspected;

    return high_water_glance(&inspector->water, tid, inspected->process->row.id, inspected->rows);
}

void inspector_start(struct inspector *inspector)
{
    const struct inspected *inspected = inspector->inspected;

    inspector->next_sample_ms = timebase_now_ms() + SHORTEST_INTERVAL_MS / 2;
    inspector->next_glance_ms = inspector->next_sample_ms;
    inspector->water.ms = inspected->process->row.started_ms;
    /* For an attached process, the first row is the mark from before the recording. */
    glance(inspector, inspected->process->row.pid);
    oom_watch_look(&inspector->oom, inspected->process->row.pid);
    if (inspected->process->row.origin != STARTED_BY_EXEC)
        process_maps_read(&inspector->earlier, inspected->process->row.pid);
}

void inspector_deinit(struct inspector *inspector)
{
    sharing_note(&inspector->sharing, 0, 0);
    residency_deinit(&inspector->residency);
    process_maps_deinit(&inspector->earlier);
    oom_watch_deinit(&inspector->oom);
}

/* By the wall clock, a sample that was preempted would put off the next by seconds. */
static uint64_t read_processor_ns(void)
{
    struct timespec used = {0};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

static bool is_at_new_high(const struct inspector *inspector, int64_t now_ms)
{
    uint64_t highest = inspector->highest_anonymous;
    uint64_t anonymous = inspector->water.anonymous;

    if (now_ms < inspector->earliest_sample_ms)
        return false;
    if (anonymous > highest + highest / SURGE_SHARE)
        return true;
    return !inspector->water.is_rising && now_ms >= inspector->affordable_ms &&
           anonymous > highest + MAX(highest / SUMMIT_SHARE, LEAST_SUMMIT);
}

/* Glances at the process, if it is time for that. */
static bool is_due(struct inspector *inspector)
{
    int32_t pid = inspector->inspected->process->row.pid;
    int64_t now_ms = timebase_now_ms();

    if (now_ms < MIN(inspector->next_glance_ms, inspector->next_sample_ms))
        return false;
    if (glance(inspector, pid))
        oom_watch_look(&inspector->oom, pid);
    inspector->next_glance_ms = now_ms + (inspector->water.is_rising ? INSPECTOR_ALERT_MS : SHORTEST_INTERVAL_MS);
    if (now_ms < inspector->next_sample_ms && !is_at_new_high(inspector, now_ms))
        return false;
    inspector->highest_anonymous = MAX(inspector->highest_anonymous, inspector->water.anonymous);
    inspector->earliest_sample_ms = now_ms + SHORTEST_INTERVAL_MS;
    return true;
}

/* Each sample comes with a glance, so a reader knows that the high-water mark is whole up to the last sample. */
static void sample(struct inspector *inspector, const struct areas *areas)
{
    residency_sample(inspector->inspected, areas, &inspector->residency, &inspector->sharing);
    bool is_rising = inspector->water.is_rising;
    glance(inspector, areas->view);
    inspector->water.is_rising |= is_rising;
}

void inspector_sample_if_due(struct inspector *inspector)
{
    struct inspected *inspected = inspector->inspected;
    CLEANUP(areas_deinit) struct areas areas = {0};
    struct error ignored;

    if (inspected->process->end.exec_path || inspected->process->end.exit_code != STORE_UNKNOWN ||
        !inspected->process->modules.loaded.count || !is_due(inspector) ||
        !spare_descriptors_are_free(SPARE_DESCRIPTORS / 2))
        return;
    uint64_t start_ns = read_processor_ns();
    if (areas_read(&areas, inspected, &inspector->earlier, &ignored))
        sample(inspector, &areas);
    int64_t by_cost = (int64_t)((read_processor_ns() - start_ns) * COST_FACTOR / NS_PER_MS);
    int64_t by_age =
        MIN(MAX((timebase_now_ms() - inspected->process->row.started_ms) / SAMPLES_PER_AGE, SHORTEST_INTERVAL_MS),
            LONGEST_INTERVAL_MS);
    inspector->next_sample_ms = timebase_now_ms() + MAX(by_age, by_cost);
    inspector->affordable_ms = timebase_now_ms() + by_cost;
}

bool inspector_is_alert(const struct inspector *inspector)
{
    int64_t now_ms = timebase_now_ms();

    return (inspector->water.is_rising && now_ms <= inspector->next_glance_ms) || now_ms < inspector->follow_up_ms;
}

static uint64_t add_up_heap_peaks(const struct accounts *accounts)
{
    uint64_t bytes = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (accounts->states[heap].kind <= WIRE_KIND_ALLOCATOR && heap != HEAP_MMAP)
            bytes += accounts->heaps[heap].peak_bytes;
    return bytes;
}

static bool has_leapt(uint64_t saved, uint64_t now)
{
    return now > saved + MAX(saved / URGENT_SHARE, URGENT_BYTES);
}

static bool is_in_danger(const struct inspector *inspector)
{
    return has_leapt(inspector->saved_rss, inspector->water.row.rss) ||
           has_leapt(inspector->saved_heaps, add_up_heap_peaks(inspector->inspected->accounts)) ||
           inspector->inspected->accounts->failures.has_new_stack;
}

bool inspector_has_urgent_news(const struct inspector *inspector)
{
    return is_in_danger(inspector) || (inspector->follow_up_ms && timebase_now_ms() >= inspector->follow_up_ms);
}

void inspector_note_save(struct inspector *inspector)
{
    if (is_in_danger(inspector))
        inspector->follow_up_ms = timebase_now_ms() + FOLLOW_UP_MS;
    else if (timebase_now_ms() >= inspector->follow_up_ms)
        inspector->follow_up_ms = 0;
    inspector->saved_rss = inspector->water.row.rss;
    inspector->saved_heaps = add_up_heap_peaks(inspector->inspected->accounts);
}

/* What it allocated after the last glance is taken to be resident. */
static uint64_t guess_last_size(const struct inspector *inspector)
{
    const struct heap_row *heap = &inspector->inspected->accounts->heaps[HEAP_MALLOC];

    return MAX(inspector->water.rss, heap->peak_ms >= inspector->water.ms ? heap->live_bytes : 0);
}

/* Before Linux 6.15, how a process ended is lost once its parent has waited for it. One that never said that it was
 * exiting may then have been killed, which its cgroup can still tell. */
void inspector_note_end(struct inspector *inspector)
{
    struct inspected *inspected = inspector->inspected;
    struct process_row *process = &inspected->process->row;
    bool is_unknown = process->signal == STORE_UNKNOWN && process->exit_code == STORE_UNKNOWN;

    if (process->signal != SIGKILL && !is_unknown)
        return;
    enum killer killer = oom_watch_find_killer(&inspector->oom, guess_last_size(inspector));
    if (is_unknown && killer != KILLER_OOM)
        return;
    process->signal = SIGKILL;
    batch_put_kill(inspected->rows, process->id,
                   &(struct kill_row){killer, inspector->water.ms, inspector->water.rss, inspector->oom.limit_bytes});
}

static bool has_block_on_the_move(const struct inspected *inspected)
{
    VECTOR_EACH (number, &inspected->process->threads.living)
        if (inspected->process->threads.all.items[*number - 1].is_moving_block)
            return true;
    return false;
}

static void check_red_zones(struct attempt *attempt)
{
    const struct live_set *set = &attempt->inspector->inspected->accounts->states[HEAP_MALLOC].blocks;
    int memory = attempt->areas.memory;

    for (const struct live_block *block = set->blocks; block < set->blocks + set->capacity; block++) {
        struct wire_guard guard;
        uint8_t after[WIRE_RED_ZONE];
        int64_t offset = 0;

        if (!block->address ||
            pread(memory, &guard, sizeof guard, (off_t)(block->address - sizeof guard)) != sizeof guard ||
            pread(memory, after, sizeof after, (off_t)(block->address + block->size)) != sizeof after ||
            guard.tag != wire_guard_tag(&guard, block->address))
            continue;
        /* pvalloc rounds its size up. */
        enum wire_damage damage =
            guard.size == block->size ? wire_guard_judge(&guard, after, &offset) : WIRE_DAMAGE_NONE;
        if (damage)
            *VECTOR_ADD(&attempt->damaged) = (struct damaged_block){block->address, damage, offset};
    }
}

static void read_process(const struct held_thread *threads, size_t count, void *context)
{
    struct attempt *attempt = context;
    struct inspector *inspector = attempt->inspector;
    struct inspected *inspected = inspector->inspected;

    error_set(attempt->error, "its records make no sense");
    if (!inspector->catch_up(inspector->context) ||
        (attempt->must_retry = !attempt->is_last && has_block_on_the_move(inspected)) ||
        !areas_read(&attempt->areas, inspected, &inspector->earlier, attempt->error))
        return;
    if (attempt->areas.memory < 0) {
        error_set(attempt->error, "memtrackd may not read it (%s); allow ptrace, as for an attach",
                  strerror(attempt->areas.denial));
        return;
    }
    sample(inspector, &attempt->areas);
    if (traced_process_has_guards(inspected->process))
        check_red_zones(attempt);
    if ((attempt->is_done = graph_init(&attempt->graph, inspected->accounts, attempt->error)))
        attempt->findings = sweep_process(&attempt->graph, inspected, &attempt->areas, threads, count);
}

/* An exiting process has stopped its threads itself, and has let each finish its realloc. */
static void read_exiting(struct attempt *attempt)
{
    struct announced_end *scan = &attempt->inspector->inspected->process->end;
    AUTO_FREE struct held_thread *threads = scan->threads.items;
    size_t count = scan->threads.count;

    /* Reading on adds to the list, if the process sends more. */
    scan->threads = (__typeof__(scan->threads)){0};
    attempt->is_last = true;
    read_process(threads, count, attempt);
}

static void hold_and_read(struct attempt *attempt)
{
    if (attempt->inspector->inspected->process->flags.must_not_be_stopped) {
        error_set(attempt->error, "its seccomp filter might kill it for being stopped; wait for the scan at its exit");
        return;
    }
    for (int number = 1; number == 1 || attempt->must_retry; number++) {
        if (attempt->must_retry)
            usleep(RETRY_PAUSE_US);
        attempt->is_last = number == MAX_ATTEMPTS;
        attempt->must_retry = false;
        /* A process that was let go early has changed while it was read. */
        if (!hold_process(attempt->inspector->inspected->process->row.pid, read_process, attempt, attempt->error)) {
            attempt->is_done = false;
            attempt->damaged.count = 0;
            return;
        }
    }
}

void inspector_scan(struct inspector *inspector)
{
    struct inspected *inspected = inspector->inspected;
    struct scan_row scan = {.process_id = inspected->process->row.id,
                            .ms = timebase_now_ms(),
                            .at_exit = inspected->process->end.scan_request};
    struct error error;
    struct attempt attempt = {.inspector = inspector, .error = &error};

    if (inspected->accounts->sample_bytes)
        return;
    if (scan.at_exit)
        read_exiting(&attempt);
    else
        hold_and_read(&attempt);
    scan.held_ms = timebase_now_ms() - scan.ms;
    if (scan.at_exit) {
        inspector->reply(inspector->context, (uint32_t)inspected->process->end.scan_request);
        inspected->process->end.scan_request = 0;
    }
    if (attempt.is_done)
        verdicts_save(inspected, &attempt.graph, scan);
    else
        warnings_add(&inspected->process->warnings, false, SCAN_FAILURE "%s", error.message);
    if (attempt.findings.has_blocks_in_roots)
        warnings_add(
            &inspected->process->warnings, false,
            "some of its allocator's memory could not be told from other memory, so the scan may have missed leaks");
    graph_deinit(&attempt.graph);
    VECTOR_EACH (block, &attempt.damaged)
        heap_errors_note_damage(inspected->errors, block->damage, block->address, block->offset, 0);
    VECTOR_FREE(&attempt.damaged);
    areas_deinit(&attempt.areas);
}
