#include "analysis/footprint.h"

#include <sys/param.h>

#include "analysis/history.h"

enum {
    NOISE_BYTES = 1 << 20,
    NOISE_SHARE = 50, /* of RSS; a sample catches whatever comes and goes */
    NEAR_PEAK_SHARE = 100,
    LATE_PEAK_SHARE = 4, /* a process that uses a quarter more than ever is not tearing down */
};

/* A rise between two samples is put down to imports if they took this part of the time. */
static const double least_import_share = 0.25;

static const char *const meanings[MEMORY_PARTS] = {
    [PART_HEAP_LIVE] = "live blocks",
    [PART_ALLOCATOR_FREE] = "free, but kept by the allocator",
    [PART_POOL_FREE] = "reserved by pools, and not in use",
    [PART_MMAP] = "anonymous mappings",
    [PART_FILE] = "code and mapped files",
    [PART_SHARED] = "shared memory",
    [PART_STACKS] = "threads' stacks",
    [PART_DATA] = "modules' globals",
    [PART_EARLIER] = "from before the attach",
    [PART_COPY_ON_WRITE] = "inherited, and no longer shared",
    [PART_MEMTRACK] = "the tracer and its buffers",
    [PART_UNEXPLAINED] = "of no known origin",
};

const char *footprint_describe_part(const struct footprint *footprint, enum memory_part part)
{
    bool is_inherited = part == PART_EARLIER && footprint->process->row.origin == STARTED_BY_FORK;

    return is_inherited ? "inherited, and still shared" : meanings[part];
}

static bool counts(const struct footprint *footprint, const struct filter *filter, const struct memory_row *sample)
{
    return sample->ms <= footprint->end_ms &&
           (!filter->windowed || (sample->ms >= filter->from_ms && sample->ms < filter->to_ms));
}

static uint64_t find_peak(const struct footprint *footprint, const struct filter *filter)
{
    uint64_t peak = 0;

    VECTOR_EACH (sample, &footprint->history.samples)
        peak = counts(footprint, filter, sample) ? MAX(peak, sample->rss) : peak;
    return peak;
}

/* A program that tears down frees its blocks and runs new code. It is then at its largest, and looks fragmented.
 *
 * Of samples that are all but equal, the latest says most. Copying on write adds nothing to RSS, for one. */
static void choose_samples(struct footprint *footprint, const struct filter *filter, struct span steady)
{
    footprint->end_ms = INT64_MAX;
    footprint->peak_rss = find_peak(footprint, filter);
    footprint->end_ms = steady.end_ms;
    uint64_t peak = find_peak(footprint, filter);

    VECTOR_EACH (sample, &footprint->history.samples)
        if (!peak || sample->rss > sample->parts[PART_ALLOCATOR_FREE] + peak + peak / LATE_PEAK_SHARE)
            footprint->end_ms = MAX(footprint->end_ms, sample->ms);
    peak = find_peak(footprint, filter);
    VECTOR_EACH (sample, &footprint->history.samples) {
        if (!counts(footprint, filter, sample))
            continue;
        footprint->last = sample;
        footprint->sample = sample->rss >= peak - peak / NEAR_PEAK_SHARE ? sample : footprint->sample;
    }
    footprint->idlest = footprint->sample;
    if (footprint->last && footprint->last->parts[PART_ALLOCATOR_FREE] > footprint->sample->parts[PART_ALLOCATOR_FREE])
        footprint->idlest = footprint->last;
}

/* Samples are fewer than points, so the points between two lie on a line. A line from a sample of the start-up would
 * make that look like growth. */
static void make_series(struct footprint *footprint, struct span span)
{
    const struct memory_row *before = footprint->history.samples.items;
    const struct memory_row *last = before + footprint->history.samples.count - 1;

    while (last > before && last->ms > span.end_ms)
        last--;
    while (before < last && before->ms < span.start_ms)
        before++;
    span = (struct span){before->ms, last->ms};
    for (size_t point = 0; point < TREND_POINTS; point++) {
        double ms = (double)span.start_ms + (double)(span.end_ms - span.start_ms) * (double)point / (TREND_POINTS - 1);

        while (before < last && (double)before[1].ms <= ms)
            before++;
        const struct memory_row *after = before < last ? before + 1 : before;
        double share = after->ms > before->ms ? MAX(ms - (double)before->ms, 0) / (double)(after->ms - before->ms) : 0;
        for (size_t part = 0; part < MEMORY_PARTS; part++)
            footprint->series[part].floors[point] =
                before->parts[part] +
                (uint64_t)(int64_t)(((double)after->parts[part] - (double)before->parts[part]) * share);
    }
}

struct course footprint_judge(const struct footprint *footprint, const struct sampled_amount *samples, size_t count)
{
    const struct activity *activity = &footprint->activity;
    struct amount_history history = {.noise = MAX(NOISE_BYTES, footprint->peak_rss / NOISE_SHARE)};
    const struct sampled_amount *previous = NULL;
    uint64_t imported = 0;

    for (const struct sampled_amount *sample = samples; sample < samples + count; sample++) {
        if (sample->ms < activity->span.start_ms || sample->ms > MIN(footprint->end_ms, activity->span.end_ms))
            continue;
        if (previous && sample->bytes > previous->bytes &&
            activity_find_import_share(activity, (struct span){previous->ms, sample->ms}) >= least_import_share)
            imported += sample->bytes - previous->bytes;
        imported = MIN(imported, sample->bytes);
        uint64_t bytes = sample->bytes - imported;
        uint64_t before =
            history.readings.count ? history.readings.items[history.readings.count - 1].bytes : history.first_bytes;
        if (previous)
            *VECTOR_ADD(&history.readings) = (struct reading){sample->ms, MIN(before, bytes), bytes, false};
        else
            history.first_bytes = bytes;
        previous = sample;
    }
    struct course course = trend_judge(&history, activity);
    for (const struct sampled_amount *sample = samples; sample < samples + count; sample++)
        course.bytes = course_rose(&course) && sample->ms == course.held_ms ? sample->bytes : course.bytes;
    VECTOR_FREE(&history.readings);
    return course;
}

static void judge_parts(struct footprint *footprint)
{
    size_t count = footprint->history.samples.count;
    AUTO_FREE struct sampled_amount *amounts = memory_allocate(count, sizeof *amounts);

    for (size_t part = 0; part < MEMORY_PARTS; part++) {
        for (size_t index = 0; index < count; index++) {
            const struct memory_row *sample = &footprint->history.samples.items[index];

            amounts[index] = (struct sampled_amount){sample->ms, sample->parts[part]};
        }
        footprint->courses[part] = footprint_judge(footprint, amounts, count);
    }
}

static int compare_pins(const void *left, const void *right)
{
    const struct pin_row *one = left;
    const struct pin_row *other = right;

    return one->bytes != other->bytes ? (one->bytes < other->bytes ? 1 : -1) : (int)(one->stack_id - other->stack_id);
}

static void group_pins(struct footprint *footprint, struct analysis *analysis)
{
    CLEANUP(map_deinit) struct map by_site = {0};
    struct owner owner;
    int64_t ms = 0;

    if (!footprint->history.pins.count)
        return;
    qsort(footprint->history.pins.items, footprint->history.pins.count, sizeof(struct pin_row), compare_pins);
    VECTOR_EACH (pin, &footprint->history.pins)
        ms = pin->ms <= footprint->idlest->ms ? MAX(ms, pin->ms) : ms;
    VECTOR_EACH (pin, &footprint->history.pins) {
        if (pin->ms != ms || pin->stack_id >= analysis->stacks.nodes.count ||
            !analysis_has_stack(analysis, pin->stack_id, &owner))
            continue;
        if (!map_get(&by_site, owner.site_id)) {
            *VECTOR_ADD(&footprint->pins) = (struct pin_row){.ms = pin->ms, .stack_id = pin->stack_id};
            map_put(&by_site, owner.site_id, (uint32_t)footprint->pins.count);
        }
        struct pin_row *site = &footprint->pins.items[map_get(&by_site, owner.site_id) - 1];
        site->blocks += pin->blocks;
        site->bytes += pin->bytes;
    }
    if (footprint->pins.count)
        qsort(footprint->pins.items, footprint->pins.count, sizeof(struct pin_row), compare_pins);
}

bool footprint_load(struct footprint *footprint, struct analysis *analysis, const struct process *process,
                    struct error *error)
{
    const struct history *history = history_find(analysis, process, error);

    footprint->process = process;
    if (!history || !memory_history_load(&footprint->history, analysis->recording, process, error))
        return false;
    footprint->activity = (struct activity){history->activity.span, history->activity.has_ended, {0}};
    VECTOR_EACH (stretch, &history->activity.stretches)
        *VECTOR_ADD(&footprint->activity.stretches) = *stretch;
    choose_samples(footprint, &analysis->filter, history->steady);
    for (size_t part = 0; part < MEMORY_PARTS; part++)
        footprint->courses[part].trend = TREND_FLAT;
    if (footprint->sample) {
        make_series(footprint, history->steady);
        judge_parts(footprint);
        group_pins(footprint, analysis);
    }
    return true;
}

void footprint_deinit(struct footprint *footprint)
{
    memory_history_deinit(&footprint->history);
    VECTOR_FREE(&footprint->pins);
    activity_deinit(&footprint->activity);
}

struct pss_change {
    int64_t ms;
    size_t order;
    uint64_t pss; /* wraps around, so that a fall is a negated amount */
    int processes;
    bool is_forked;
    bool counts;
};

typedef VECTOR(struct pss_change) change_vector;

static int compare_changes(const void *left, const void *right)
{
    const struct pss_change *one = left;
    const struct pss_change *other = right;

    if (one->ms != other->ms)
        return one->ms > other->ms ? 1 : -1;
    return (one->order > other->order) - (one->order < other->order);
}

/* A share of a page falls at each fork and rises at each exit, which shows only at the next sample. So that no page is
 * counted twice, a process has the lesser of two samples between them, and nothing after its last. */
static void add_changes(change_vector *changes, const struct footprint *footprint, const struct filter *filter)
{
    const struct process_row *process = &footprint->process->row;
    const struct memory_row *first = footprint->history.samples.items;
    bool is_forked = process->origin == STARTED_BY_FORK;
    uint64_t pss = 0;

    VECTOR_EACH (sample, &footprint->history.samples) {
        bool is_last = sample == first + footprint->history.samples.count - 1;
        bool ends = is_last && process->ended_ms != STORE_UNKNOWN;
        size_t order = changes->count;

        *VECTOR_ADD(changes) = (struct pss_change){sample->ms,      order,     sample->pss - pss,
                                                   sample == first, is_forked, counts(footprint, filter, sample)};
        pss = ends ? 0 : MIN(sample->pss, sample[!is_last].pss);
        *VECTOR_ADD(changes) = (struct pss_change){sample->ms, order + 1, pss - sample->pss, -ends, is_forked, false};
    }
}

/* A child may come and go between two samples of its parent, so its own samples count only once it is an orphan. */
struct tree_peak footprint_find_tree_peak(const struct footprint *footprints, size_t count, const struct filter *filter)
{
    change_vector changes = {0};
    struct tree_peak now = {0};
    struct tree_peak peak = {0};
    int parents = 0;

    for (size_t index = 0; index < count; index++)
        add_changes(&changes, &footprints[index], filter);
    if (changes.count)
        qsort(changes.items, changes.count, sizeof *changes.items, compare_changes);
    VECTOR_EACH (change, &changes) {
        now = (struct tree_peak){change->ms, now.pss + change->pss, now.processes + (size_t)change->processes};
        parents += change->is_forked ? 0 : change->processes;
        peak = change->counts && (!change->is_forked || !parents) && now.pss > peak.pss ? now : peak;
    }
    VECTOR_FREE(&changes);
    return peak;
}
