#include "analysis/rss/rss_breakdown.h"

#include "analysis/growth/history_loader.h"

enum {
    NOISE_BYTES = 1 << 20,
    NOISE_SHARE = 50,      /* a rise must be this share of RSS, since samples also catch temporaries */
    NEAR_PEAK_SHARE = 100, /* samples within this share of the highest count as equal to it */
    LATE_PEAK_SHARE = 4,   /* a process that uses a quarter more than ever is not tearing down */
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

const char *rss_breakdown_describe_part(const struct rss_breakdown *breakdown, enum memory_part part)
{
    bool is_inherited = part == PART_EARLIER && breakdown->process->row.origin == STARTED_BY_FORK;

    if (part == PART_EARLIER && breakdown->process->row.origin == STARTED_BY_SNAPSHOT)
        return "anonymous, and not understood";
    return is_inherited ? "inherited, and still shared" : meanings[part];
}

static bool is_counted(const struct rss_breakdown *breakdown, const struct filter *filter,
                       const struct memory_row *sample)
{
    return sample->ms <= breakdown->end_ms && filter_has_moment(filter, sample->ms);
}

static uint64_t find_peak(const struct rss_breakdown *breakdown, const struct filter *filter)
{
    uint64_t peak = 0;

    VECTOR_EACH (sample, &breakdown->history.samples)
        peak = is_counted(breakdown, filter, sample) ? MAX(peak, sample->rss) : peak;
    return peak;
}

/* At shutdown, RSS stays high while blocks are freed and new code runs, which looks like fragmentation. So samples
 * after the steady state are left out, unless there are no others or they are far higher.
 *
 * Of nearly equal samples the latest is chosen, since some changes, such as copying on write, add nothing to RSS. */
static void choose_samples(struct rss_breakdown *breakdown, const struct filter *filter, struct span steady)
{
    breakdown->end_ms = INT64_MAX;
    breakdown->peak_rss = find_peak(breakdown, filter);
    breakdown->end_ms = steady.end_ms;
    uint64_t peak = find_peak(breakdown, filter);

    VECTOR_EACH (sample, &breakdown->history.samples)
        if (!peak || sample->rss > sample->parts[PART_ALLOCATOR_FREE] + peak + peak / LATE_PEAK_SHARE)
            breakdown->end_ms = MAX(breakdown->end_ms, sample->ms);
    peak = find_peak(breakdown, filter);
    VECTOR_EACH (sample, &breakdown->history.samples) {
        if (!is_counted(breakdown, filter, sample))
            continue;
        breakdown->last = sample;
        breakdown->sample = sample->rss >= peak - peak / NEAR_PEAK_SHARE ? sample : breakdown->sample;
    }
    breakdown->most_free = breakdown->sample;
    if (breakdown->last && breakdown->last->parts[PART_ALLOCATOR_FREE] > breakdown->sample->parts[PART_ALLOCATOR_FREE])
        breakdown->most_free = breakdown->last;
}

/* There are fewer samples than points, so points are interpolated. Only samples within the span are used, since a line
 * from a sample of the start-up would make that look like growth. */
static void make_series(struct rss_breakdown *breakdown, struct span span)
{
    const struct memory_row *before = breakdown->history.samples.items;
    const struct memory_row *last = before + breakdown->history.samples.count - 1;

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
            breakdown->series[part].floors[point] =
                before->parts[part] +
                (uint64_t)(int64_t)(((double)after->parts[part] - (double)before->parts[part]) * share);
    }
}

struct trend rss_breakdown_judge(const struct rss_breakdown *breakdown, const struct sampled_amount *samples,
                                 size_t count)
{
    const struct work_clock *clock = &breakdown->clock;
    struct amount_history history = {.noise = MAX(NOISE_BYTES, breakdown->peak_rss / NOISE_SHARE)};
    const struct sampled_amount *previous = NULL;
    uint64_t imported = 0;

    for (const struct sampled_amount *sample = samples; sample < samples + count; sample++) {
        if (sample->ms < clock->span.start_ms || sample->ms > MIN(breakdown->end_ms, clock->span.end_ms))
            continue;
        if (previous && sample->bytes > previous->bytes &&
            work_clock_find_import_share(clock, (struct span){previous->ms, sample->ms}) >= least_import_share)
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
    struct trend trend = trend_judge(&history, clock);
    for (const struct sampled_amount *sample = samples; sample < samples + count; sample++)
        trend.bytes = trend_rose(&trend) && sample->ms == trend.held_ms ? sample->bytes : trend.bytes;
    VECTOR_FREE(&history.readings);
    return trend;
}

static void judge_parts(struct rss_breakdown *breakdown)
{
    size_t count = breakdown->history.samples.count;
    AUTO_FREE struct sampled_amount *amounts = memory_allocate(count, sizeof *amounts);

    for (size_t part = 0; part < MEMORY_PARTS; part++) {
        for (size_t index = 0; index < count; index++) {
            const struct memory_row *sample = &breakdown->history.samples.items[index];

            amounts[index] = (struct sampled_amount){sample->ms, sample->parts[part]};
        }
        breakdown->trends[part] = rss_breakdown_judge(breakdown, amounts, count);
    }
}

static int compare_pins(const void *left, const void *right)
{
    const struct pin_row *one = left;
    const struct pin_row *other = right;

    return DESCENDING(one->bytes, other->bytes) ?: ASCENDING(one->stack_id, other->stack_id);
}

static void group_pins(struct rss_breakdown *breakdown, struct analysis *analysis)
{
    CLEANUP(map_deinit) struct map by_site = {0};
    struct owner owner;
    int64_t ms = 0;

    VECTOR_SORT(&breakdown->history.pins, compare_pins);
    VECTOR_EACH (pin, &breakdown->history.pins)
        ms = pin->ms <= breakdown->most_free->ms ? MAX(ms, pin->ms) : ms;
    VECTOR_EACH (pin, &breakdown->history.pins) {
        if (pin->ms != ms || !analysis_has_stack(analysis, pin->stack_id, &owner))
            continue;
        size_t known_sites = by_site.count;
        struct pin_row *site = VECTOR_FOR_KEY(&breakdown->pins, &by_site, owner.site_id);
        if (by_site.count > known_sites) /* the heaviest stack comes first, and stands for its site */
            *site = (struct pin_row){.ms = pin->ms, .stack_id = pin->stack_id};
        site->blocks += pin->blocks;
        site->bytes += pin->bytes;
    }
    VECTOR_SORT(&breakdown->pins, compare_pins);
}

bool rss_breakdown_load(struct rss_breakdown *breakdown, struct analysis *analysis, const struct process *process,
                        struct error *error)
{
    const struct process_history *history = history_find(analysis, process, error);

    breakdown->process = process;
    if (!history || !memory_history_load(&breakdown->history, analysis->recording, process, error))
        return false;
    breakdown->clock = (struct work_clock){history->clock.span, history->clock.has_ended, {0}};
    VECTOR_EACH (interval, &history->clock.intervals)
        *VECTOR_ADD(&breakdown->clock.intervals) = *interval;
    breakdown->finished_ms = history->finished_ms;
    choose_samples(breakdown, &analysis->filter, history->steady);
    for (size_t part = 0; part < MEMORY_PARTS; part++)
        breakdown->trends[part].kind = TREND_FLAT;
    if (breakdown->sample) {
        make_series(breakdown, history->steady);
        judge_parts(breakdown);
        group_pins(breakdown, analysis);
    }
    return true;
}

void rss_breakdown_deinit(struct rss_breakdown *breakdown)
{
    memory_history_deinit(&breakdown->history);
    VECTOR_FREE(&breakdown->pins);
    work_clock_deinit(&breakdown->clock);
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

    return ASCENDING(one->ms, other->ms) ?: ASCENDING(one->order, other->order);
}

/* A process's share of a page falls at each fork and rises at each exit, which shows only at its next sample. So that
 * no page counts twice, a process has the lesser of two samples between them, and nothing after it has ended. */
static void add_changes(change_vector *changes, const struct rss_breakdown *breakdown, const struct filter *filter)
{
    const struct process_row *process = &breakdown->process->row;
    const struct memory_row *first = breakdown->history.samples.items;
    bool is_forked = process->origin == STARTED_BY_FORK;
    uint64_t pss = 0;

    VECTOR_EACH (sample, &breakdown->history.samples) {
        bool is_last = sample == first + breakdown->history.samples.count - 1;
        bool ends = is_last && process->ended_ms != STORE_UNKNOWN;
        size_t order = changes->count;
        int started = sample == first ? 1 : 0;
        const struct memory_row *next = is_last ? sample : sample + 1;

        *VECTOR_ADD(changes) = (struct pss_change){sample->ms, order,     sample->pss - pss,
                                                   started,    is_forked, is_counted(breakdown, filter, sample)};
        pss = ends ? 0 : MIN(sample->pss, next->pss);
        *VECTOR_ADD(changes) =
            (struct pss_change){sample->ms, order + 1, pss - sample->pss, ends ? -1 : 0, is_forked, false};
    }
}

/* A child may come and go between two samples of its parent, whose share is then out of date. So a forked child's
 * sample can be the peak only once no parent is left. */
struct tree_peak rss_find_tree_peak(const struct rss_breakdown *breakdowns, size_t count, const struct filter *filter)
{
    AUTO_FREE_VECTOR change_vector changes = {0};
    struct tree_peak now = {0};
    struct tree_peak peak = {0};
    int parents = 0;

    for (size_t index = 0; index < count; index++)
        add_changes(&changes, &breakdowns[index], filter);
    VECTOR_SORT(&changes, compare_changes);
    VECTOR_EACH (change, &changes) {
        now = (struct tree_peak){change->ms, now.pss + change->pss, now.processes + (size_t)change->processes};
        parents += change->is_forked ? 0 : change->processes;
        peak = change->counts && (!change->is_forked || !parents) && now.pss > peak.pss ? now : peak;
    }
    return peak;
}
