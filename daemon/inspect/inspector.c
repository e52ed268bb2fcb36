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
    struct ingest *ingest = inspector->ingest;

    return high_water_glance(&inspector->water, tid, ingest->process.id, &ingest->rows);
}

void inspector_start(struct inspector *inspector)
{
    const struct ingest *ingest = inspector->ingest;

    inspector->next_sample_ms = timebase_now_ms() + SHORTEST_INTERVAL_MS / 2;
    inspector->next_glance_ms = inspector->next_sample_ms;
    inspector->water.ms = ingest->process.started_ms;
    /* For an attached process, the first row is the mark from before the recording. */
    glance(inspector, ingest->process.pid);
    oom_watch_look(&inspector->oom, ingest->process.pid);
    if (ingest->process.origin != STARTED_BY_EXEC)
        process_maps_read(&inspector->earlier, ingest->process.pid);
}

void inspector_deinit(struct inspector *inspector)
{
    sharing_note(&inspector->sharing, 0, 0);
    residency_deinit(&inspector->residency);
    process_maps_deinit(&inspector->earlier);
    oom_watch_deinit(&inspector->oom);
    VECTOR_FREE(&inspector->ingest->exit_scan.threads);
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
    int32_t pid = inspector->ingest->process.pid;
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
    residency_sample(inspector->ingest, areas, &inspector->residency, &inspector->sharing);
    bool is_rising = inspector->water.is_rising;
    glance(inspector, areas->view);
    inspector->water.is_rising |= is_rising;
}

void inspector_sample_if_due(struct inspector *inspector)
{
    struct ingest *ingest = inspector->ingest;
    CLEANUP(areas_deinit) struct areas areas = {0};
    struct error ignored;

    if (ingest->exec.path || ingest->exit_code != STORE_UNKNOWN || !ingest->space.modules.count || !is_due(inspector) ||
        !spare_descriptors_are_free(SPARE_DESCRIPTORS / 2))
        return;
    uint64_t start_ns = read_processor_ns();
    if (areas_read(&areas, ingest, &inspector->earlier, &ignored))
        sample(inspector, &areas);
    int64_t by_cost = (int64_t)((read_processor_ns() - start_ns) * COST_FACTOR / NS_PER_MS);
    int64_t by_age = MIN(MAX((timebase_now_ms() - ingest->process.started_ms) / SAMPLES_PER_AGE, SHORTEST_INTERVAL_MS),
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
           has_leapt(inspector->saved_heaps, add_up_heap_peaks(&inspector->ingest->accounts)) ||
           inspector->ingest->failures.has_new_stack;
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
    inspector->saved_heaps = add_up_heap_peaks(&inspector->ingest->accounts);
}

/* What it allocated after the last glance is taken to be resident. */
static uint64_t guess_last_size(const struct inspector *inspector)
{
    const struct heap_row *heap = &inspector->ingest->accounts.heaps[HEAP_MALLOC];

    return MAX(inspector->water.rss, heap->peak_ms >= inspector->water.ms ? heap->live_bytes : 0);
}

/* Before Linux 6.15, how a process ended is lost once its parent has waited for it. One that never said that it was
 * exiting may then have been killed, which its cgroup can still tell. */
void inspector_note_end(struct inspector *inspector)
{
    struct ingest *ingest = inspector->ingest;
    struct process_row *process = &ingest->process;
    bool is_unknown = process->signal == STORE_UNKNOWN && process->exit_code == STORE_UNKNOWN;

    if (process->signal != SIGKILL && !is_unknown)
        return;
    enum killer killer = oom_watch_find_killer(&inspector->oom, guess_last_size(inspector));
    if (is_unknown && killer != KILLER_OOM)
        return;
    process->signal = SIGKILL;
    batch_put_kill(&ingest->rows, process->id,
                   &(struct kill_row){killer, inspector->water.ms, inspector->water.rss, inspector->oom.limit_bytes});
}

static bool has_block_on_the_move(const struct ingest *ingest)
{
    VECTOR_EACH (number, &ingest->living_threads)
        if (ingest->threads.items[*number - 1].is_moving_block)
            return true;
    return false;
}

static void check_red_zones(struct attempt *attempt)
{
    const struct live_set *set = &attempt->inspector->ingest->accounts.states[HEAP_MALLOC].blocks;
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
    struct ingest *ingest = inspector->ingest;

    error_set(attempt->error, "its records make no sense");
    if (!inspector->catch_up(inspector->context) ||
        (attempt->must_retry = !attempt->is_last && has_block_on_the_move(ingest)) ||
        !areas_read(&attempt->areas, ingest, &inspector->earlier, attempt->error))
        return;
    if (attempt->areas.memory < 0) {
        error_set(attempt->error, "memtrackd may not read it (%s); allow ptrace, as for an attach",
                  strerror(attempt->areas.denial));
        return;
    }
    sample(inspector, &attempt->areas);
    if (misuse_has_guards(ingest))
        check_red_zones(attempt);
    if ((attempt->is_done = graph_init(&attempt->graph, &ingest->accounts, attempt->error)))
        attempt->findings = sweep_process(&attempt->graph, ingest, &attempt->areas, threads, count);
}

/* An exiting process has stopped its threads itself, and has let each finish its realloc. */
static void read_exiting(struct attempt *attempt)
{
    struct exit_scan *scan = &attempt->inspector->ingest->exit_scan;
    AUTO_FREE struct held_thread *threads = scan->threads.items;
    size_t count = scan->threads.count;

    /* Reading on adds to the list, if the process sends more. */
    *scan = (struct exit_scan){.request = scan->request};
    attempt->is_last = true;
    read_process(threads, count, attempt);
}

static void hold_and_read(struct attempt *attempt)
{
    if (attempt->inspector->ingest->must_not_be_stopped) {
        error_set(attempt->error, "its seccomp filter might kill it for being stopped; wait for the scan at its exit");
        return;
    }
    for (int number = 1; number == 1 || attempt->must_retry; number++) {
        if (attempt->must_retry)
            usleep(RETRY_PAUSE_US);
        attempt->is_last = number == MAX_ATTEMPTS;
        attempt->must_retry = false;
        /* A process that was let go early has changed while it was read. */
        if (!hold_process(attempt->inspector->ingest->process.pid, read_process, attempt, attempt->error)) {
            attempt->is_done = false;
            attempt->damaged.count = 0;
            return;
        }
    }
}

void inspector_scan(struct inspector *inspector)
{
    struct ingest *ingest = inspector->ingest;
    struct scan_row scan = {
        .process_id = ingest->process.id, .ms = timebase_now_ms(), .at_exit = ingest->exit_scan.request};
    struct error error;
    struct attempt attempt = {.inspector = inspector, .error = &error};

    if (ingest->accounts.sample_bytes)
        return;
    if (scan.at_exit)
        read_exiting(&attempt);
    else
        hold_and_read(&attempt);
    scan.held_ms = timebase_now_ms() - scan.ms;
    if (scan.at_exit) {
        ingest->source->methods->reply(ingest->source, (uint32_t)ingest->exit_scan.request, NULL, 0);
        ingest->exit_scan.request = 0;
    }
    if (attempt.is_done)
        verdicts_save(ingest, &attempt.graph, scan);
    else
        ingest_warn(ingest, false, SCAN_FAILURE "%s", error.message);
    if (attempt.findings.has_blocks_in_roots)
        ingest_warn(
            ingest, false,
            "some of its allocator's memory could not be told from other memory, so the scan may have missed leaks");
    graph_deinit(&attempt.graph);
    VECTOR_EACH (block, &attempt.damaged)
        misuse_note_damage(ingest, block->damage, block->address, block->offset, 0);
    VECTOR_FREE(&attempt.damaged);
    areas_deinit(&attempt.areas);
}
