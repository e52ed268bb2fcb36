#include "viewer/server/measurement.h"

#include "analysis/growth/history_loader.h"
#include "analysis/reports/selection.h"
#include "store/tables/dropped_events.h"

static const enum figure figures[VIEW_MEASURES] = {
    [VIEW_PEAK] = FIGURE_PEAK_BYTES, [VIEW_LIVE] = FIGURE_LIVE_BYTES,   [VIEW_ALLOCATED] = FIGURE_BYTES,
    [VIEW_CALLS] = FIGURE_ALLOCS,    [VIEW_LEAKED] = FIGURE_LIVE_BYTES, [VIEW_CHANGE] = FIGURE_LIVE_BYTES,
};

void measurement_deinit(struct measurement *measurement)
{
    groups_deinit(&measurement->groups);
    groups_deinit(&measurement->earlier);
    VECTOR_FREE(&measurement->stacks);
    VECTOR_FREE(&measurement->warnings);
    *measurement = (struct measurement){0};
}

static bool measures_the_same(const struct query *one, const struct query *other)
{
    return one->heap == other->heap && one->measure == other->measure && one->by == other->by &&
           one->filter.windowed == other->filter.windowed && one->filter.from_ms == other->filter.from_ms &&
           one->filter.to_ms == other->filter.to_ms;
}

struct gathering {
    struct measurement *measurement;
    uint32_t *by_stack; /* an index plus one */
    int sign;
};

static void gather_stack(uint32_t row_id, uint32_t stack_id, uint64_t weight, void *context)
{
    struct gathering *gathering = context;
    struct measurement *measurement = gathering->measurement;

    if (!weight ||
        (measurement->query.measure == VIEW_LEAKED && !selection_is_leak(&measurement->groups.rows.items[row_id])))
        return;
    if (!gathering->by_stack[stack_id]) {
        VECTOR_ADD(&measurement->stacks)->stack_id = stack_id;
        gathering->by_stack[stack_id] = (uint32_t)measurement->stacks.count;
    }
    measurement->stacks.items[gathering->by_stack[stack_id] - 1].weight += gathering->sign * (int64_t)weight;
}

static bool add_state_at(struct groups *groups, int64_t ms, struct error *error)
{
    struct filter *filter = &groups->analysis->filter;
    struct filter window = *filter;

    groups->query.about = LIVE_BLOCKS;
    selection_set_moment(filter, window.from_ms, ms);
    bool added = groups_add_all(groups, error);
    *filter = window;
    return added;
}

/* A program frees what piled up as it exits, so a change over an open-ended window ends just before that. */
static bool find_exit(struct measurement *measurement, struct analysis *analysis, struct error *error)
{
    const struct query *query = &measurement->query;
    int64_t ended_ms = query->process->row.ended_ms;
    struct span steady;

    if (query->filter.to_ms != INT64_MAX || ended_ms == STORE_UNKNOWN)
        return true;
    if (!history_find_steady_state(&steady, analysis, query->process, error))
        return false;
    if (steady.end_ms > query->filter.from_ms && steady.end_ms <= ended_ms)
        measurement->exit_ms = steady.end_ms;
    return true;
}

static bool add_groups(struct measurement *measurement, struct report *report, struct error *error)
{
    const struct query *query = &measurement->query;
    CLEANUP(leaks_deinit)
    struct leaks leaks = {.groups = &measurement->groups, .suppressions = &report->suppressions};

    if (query->measure == VIEW_LEAKED)
        return leaks_add_all(&leaks, error);
    if (query->measure != VIEW_CHANGE)
        return groups_add_all(&measurement->groups, error);
    if (!find_exit(measurement, report->analysis, error))
        return false;
    int64_t end_ms = measurement->exit_ms == STORE_UNKNOWN ? query->filter.to_ms : measurement->exit_ms;
    return (!query->filter.from_ms || add_state_at(&measurement->earlier, query->filter.from_ms, error)) &&
           add_state_at(&measurement->groups, end_ms, error);
}

bool measurement_update(struct measurement *measurement, struct report *report, const struct query *query,
                        struct error *error)
{
    struct recording *recording = report->recording;
    size_t warnings = recording->warnings.count;

    if (measurement->is_done && measures_the_same(&measurement->query, query)) {
        VECTOR_EACH (message, &measurement->warnings)
            recording_add_warning(recording, *message);
        return true;
    }
    measurement_deinit(measurement);
    measurement->query = *query;
    measurement->exit_ms = STORE_UNKNOWN;
    measurement->query.focus = NULL;
    measurement->query.search = NULL;
    measurement->groups = (struct groups){
        .analysis = report->analysis,
        .query = {query->by, ALL_OR_PEAK_BLOCKS, figures[query->measure], .processes_apart = true},
    };
    measurement->earlier = measurement->groups;
    if (!add_groups(measurement, report, error))
        return false;
    AUTO_FREE uint32_t *by_stack = memory_allocate(report->analysis->stacks.nodes.count, sizeof *by_stack);
    groups_visit_stacks(&measurement->groups, gather_stack, &(struct gathering){measurement, by_stack, 1});
    groups_visit_stacks(&measurement->earlier, gather_stack, &(struct gathering){measurement, by_stack, -1});
    while (warnings < recording->warnings.count)
        *VECTOR_ADD(&measurement->warnings) = recording->warnings.items[warnings++].message;
    measurement->is_done = true;
    return true;
}
