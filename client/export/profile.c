#include "client/export/profile.h"

#include "analysis/reports/selection.h"
#include "base/text.h"
#include "base/units.h"

enum { DEFAULT_WHOLE_STACKS = 20000 };

static const struct {
    enum figure value;
    enum figure blocks;
} figures[MEASURES] = {
    [MEASURE_LIVE] = {FIGURE_LIVE_BYTES, FIGURE_LIVE_BLOCKS},   [MEASURE_ALLOCATED] = {FIGURE_BYTES, FIGURE_ALLOCS},
    [MEASURE_PEAK] = {FIGURE_PEAK_BYTES, FIGURE_PEAK_BLOCKS},   [MEASURE_CALLS] = {FIGURE_ALLOCS, FIGURE_ALLOCS},
    [MEASURE_LEAKED] = {FIGURE_LIVE_BYTES, FIGURE_LIVE_BLOCKS},
};

static void add_sample(struct profile *profile, struct sample addition)
{
    uint64_t key = map_key_of_pair(addition.process->row.id, addition.call);
    uint32_t number = map_get(&profile->sample_by_key, key);

    if (!number) {
        *VECTOR_ADD(&profile->samples) = addition;
        map_put(&profile->sample_by_key, key, (uint32_t)profile->samples.count);
        return;
    }
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        profile->samples.items[number - 1].values[measure] += addition.values[measure];
        profile->samples.items[number - 1].blocks[measure] += addition.blocks[measure];
    }
}

static void add_row(struct profile *profile, const struct group *row, unsigned measures)
{
    struct sample sample = {.process = row->process, .stack_id = row->stack_id};
    bool counts = false;

    for (enum measure measure = 0; measure < MEASURES; measure++) {
        if (!(measures & 1U << measure))
            continue;
        sample.values[measure] = row->figures[figures[measure].value];
        sample.blocks[measure] = row->figures[figures[measure].blocks];
        profile->totals[measure] += sample.values[measure];
        counts |= sample.blocks[measure] || sample.values[measure];
    }
    if (!counts)
        return;
    sample.call = call_tree_add_stack(&profile->tree, row->stack_id);
    add_sample(profile, sample);
}

static bool has_used(const struct process *process, const char *heap_name)
{
    VECTOR_EACH (heap, &process->heaps)
        if (heap->allocs && strcmp(heap->name, heap_name) == 0)
            return true;
    return false;
}

static bool add_counters(struct profile *profile, const struct process *process, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = profile->tree.analysis,
                            .query = {.by = BY_STACK, .about = ALL_OR_PEAK_BLOCKS, .processes_apart = true}};

    if (!groups_add_process(&groups, process, error))
        return false;
    VECTOR_EACH (row, &groups.rows)
        add_row(profile, row, profile->measures & ~(1U << MEASURE_LEAKED));
    return true;
}

static bool add_leaks(struct profile *profile, struct report *report, struct error *error)
{
    CLEANUP(groups_deinit) struct groups groups = {.analysis = report->analysis, .query.by = BY_STACK};
    CLEANUP(leaks_deinit) struct leaks leaks = {.groups = &groups, .suppressions = &report->suppressions};

    if (!leaks_add_all(&leaks, error))
        return false;
    VECTOR_EACH (row, &groups.rows)
        if (selection_is_leak(row))
            add_row(profile, row, 1U << MEASURE_LEAKED);
    return true;
}

static bool add_all(struct profile *profile, struct report *report, struct error *error)
{
    if (profile->measures != 1U << MEASURE_LEAKED)
        VECTOR_EACH (process, &report->recording->processes)
            if (filter_has_process(&report->analysis->filter, process) && has_used(process, profile->heap) &&
                !add_counters(profile, process, error))
                return false;
    return !(profile->measures & 1U << MEASURE_LEAKED) || add_leaks(profile, report, error);
}

static int compare_samples(const void *left_pointer, const void *right_pointer)
{
    const struct sample *left = left_pointer;
    const struct sample *right = right_pointer;
    int order = DESCENDING(left->share, right->share);

    return order ?: ASCENDING(left->process, right->process) ?: ASCENDING(left->call, right->call);
}

static void rank(struct profile *profile)
{
    VECTOR_EACH (sample, &profile->samples)
        for (enum measure measure = 0; measure < MEASURES; measure++)
            if (profile->totals[measure])
                sample->share = MAX(sample->share, (float)sample->values[measure] / (float)profile->totals[measure]);
    VECTOR_SORT(&profile->samples, compare_samples);
    map_deinit(&profile->sample_by_key);
}

/* Leaves out the callers of all but the first `kept` samples. Those that then match are merged, in place. */
static void shorten(struct profile *profile, struct export_job *job, size_t kept)
{
    size_t count = profile->samples.count;
    uint64_t weight = 0;

    profile->samples.count = kept;
    for (size_t index = kept; index < count; index++) {
        struct sample sample = profile->samples.items[index];

        weight += sample.values[job->measure];
        sample.call = call_tree_add_shortened(&profile->tree, sample.stack_id);
        add_sample(profile, sample);
    }
    export_note(job, "in %s, the callers of %s light stack%s are left out (%s of '%s'); --top 0 keeps them all",
                profile->heap, count_format(count - kept).text, plural(count - kept),
                share_format(weight, profile->totals[job->measure]).text, measure_names[job->measure]);
}

bool profile_gather(struct profile *profile, struct export_job *job, struct error *error)
{
    struct filter *filter = &job->report->analysis->filter;
    const char *chosen_heap = filter->heap;
    size_t kept = options_row_limit(job->report->options, DEFAULT_WHOLE_STACKS);

    profile->tree.analysis = job->report->analysis;
    profile->heap = profile_choose_heap(job);
    filter->heap = profile->heap;
    bool added = add_all(profile, job->report, error);
    filter->heap = chosen_heap;
    if (!added)
        return false;
    recording_disconnect(job->report->recording);
    rank(profile);
    if (kept < profile->samples.count)
        shorten(profile, job, kept);
    return true;
}

void profile_deinit(struct profile *profile)
{
    call_tree_deinit(&profile->tree);
    VECTOR_FREE(&profile->samples);
    VECTOR_FREE(&profile->locations);
    map_deinit(&profile->sample_by_key);
}

const char *profile_choose_heap(struct export_job *job)
{
    const struct filter *filter = &job->report->analysis->filter;
    const char *chosen = selection_heap_name(filter);
    CLEANUP(interner_deinit) struct interner names = {0};
    AUTO_FREE char *others = NULL;

    if (filter->heap) {
        export_note_estimates(job);
        return chosen;
    }
    interner_add_text(&names, chosen);
    VECTOR_EACH (process, &job->report->recording->processes)
        VECTOR_EACH (heap, &process->heaps)
            if (heap->allocs && filter_has_process(filter, process) && interner_add_new(&names, heap->name))
                text_append(&others, ", ", "%s", heap->name);
    if (others)
        export_note(job, "this is the heap %s alone; --heap chooses another: %s", chosen, others);
    return chosen;
}
