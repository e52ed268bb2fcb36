#include "analysis/footprint.h"

#include <sys/param.h>

enum { NOISE_BYTES = 1 << 20, NEAR_PEAK_SHARE = 100 };

static bool is_in_window(const struct filter *filter, const struct memory_row *sample)
{
    return !filter->windowed || (sample->ms >= filter->from_ms && sample->ms < filter->to_ms);
}

/* Of samples that are all but equal, the latest says most. Copying on write adds nothing to RSS, for one. */
static const struct memory_row *choose_sample(const struct memory_history *history, const struct filter *filter)
{
    const struct memory_row *chosen = NULL;
    uint64_t peak = 0;

    VECTOR_EACH (sample, &history->samples)
        peak = is_in_window(filter, sample) ? MAX(peak, sample->rss) : peak;
    VECTOR_EACH (sample, &history->samples)
        chosen = is_in_window(filter, sample) && sample->rss >= peak - peak / NEAR_PEAK_SHARE ? sample : chosen;
    return chosen;
}

/* Samples are fewer than points, so the points between two lie on a line. */
static void make_series(struct footprint *footprint, struct span span)
{
    const struct memory_row *before = footprint->history.samples.items;
    const struct memory_row *last = before + footprint->history.samples.count - 1;

    while (last > before && last->ms > span.end_ms)
        last--;
    span = (struct span){MAX(span.start_ms, before->ms), last->ms};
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
    for (size_t part = 0; part < MEMORY_PARTS; part++)
        footprint->courses[part] = trend_judge(&footprint->series[part], span, NOISE_BYTES);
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

    if (!footprint->history.pins.count)
        return;
    qsort(footprint->history.pins.items, footprint->history.pins.count, sizeof(struct pin_row), compare_pins);
    VECTOR_EACH (pin, &footprint->history.pins) {
        if (pin->stack_id >= analysis->stacks.nodes.count || !analysis_has_stack(analysis, pin->stack_id, &owner))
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
    struct span span;

    footprint->process = process;
    if (!memory_history_load(&footprint->history, analysis->recording, process, error) ||
        !steady_find(&span, analysis->recording, process, &analysis->filter, error))
        return false;
    if ((footprint->sample = choose_sample(&footprint->history, &analysis->filter))) {
        make_series(footprint, span);
        group_pins(footprint, analysis);
    }
    return true;
}

void footprint_deinit(struct footprint *footprint)
{
    memory_history_deinit(&footprint->history);
    VECTOR_FREE(&footprint->pins);
}

struct pss_change {
    int64_t ms;
    uint64_t pss; /* wraps around, so that a fall is a negated amount */
    int processes;
    bool counts;
};

static int compare_changes(const void *left, const void *right)
{
    const struct pss_change *one = left;
    const struct pss_change *other = right;

    return (one->ms > other->ms) - (one->ms < other->ms);
}

/* A parent's share falls when it forks, which shows only at its next sample. So the sum is taken only at the samples of
 * a process that is no other's child. */
struct tree_peak footprint_find_tree_peak(const struct footprint *footprints, size_t count, const struct filter *filter)
{
    VECTOR(struct pss_change) changes = {0};
    struct tree_peak now = {0};
    struct tree_peak peak = {0};

    for (const struct footprint *footprint = footprints; footprint < footprints + count; footprint++) {
        const struct process_row *process = &footprint->process->row;
        bool is_forked = strcmp(process->origin, "fork") == 0 && footprint > footprints;
        uint64_t pss = 0;

        VECTOR_EACH (sample, &footprint->history.samples) {
            *VECTOR_ADD(&changes) =
                (struct pss_change){sample->ms, sample->pss - pss, sample == footprint->history.samples.items,
                                    !is_forked && is_in_window(filter, sample)};
            pss = sample->pss;
        }
        if (footprint->history.samples.count && process->ended_ms != STORE_UNKNOWN)
            *VECTOR_ADD(&changes) = (struct pss_change){process->ended_ms + 1, -pss, -1, false};
    }
    if (changes.count)
        qsort(changes.items, changes.count, sizeof *changes.items, compare_changes);
    VECTOR_EACH (change, &changes) {
        now = (struct tree_peak){change->ms, now.pss + change->pss, now.processes + (size_t)change->processes};
        peak = change->counts && now.pss > peak.pss ? now : peak;
    }
    VECTOR_FREE(&changes);
    return peak;
}
