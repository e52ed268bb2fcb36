#include "viewer/server/ranked_groups.h"

#include "analysis/growth/history_loader.h"
#include "store/tables/dropped_events.h"

static const enum figure figures[VIEW_MEASURES] = {
    [VIEW_PEAK] = FIGURE_PEAK_BYTES, [VIEW_LIVE] = FIGURE_LIVE_BYTES,   [VIEW_ALLOCATED] = FIGURE_BYTES,
    [VIEW_CALLS] = FIGURE_ALLOCS,    [VIEW_LEAKED] = FIGURE_LIVE_BYTES, [VIEW_CHANGE] = FIGURE_LIVE_BYTES,
};

void ranked_groups_deinit(struct ranked_groups *ranked_groups)
{
    groups_deinit(&ranked_groups->groups);
    groups_deinit(&ranked_groups->earlier);
    VECTOR_FREE(&ranked_groups->stacks);
    VECTOR_FREE(&ranked_groups->warnings);
    *ranked_groups = (struct ranked_groups){0};
}

static bool weighs_the_same(const struct query *one, const struct query *other)
{
    return one->heap == other->heap && one->measure == other->measure && one->by == other->by &&
           one->filter.windowed == other->filter.windowed && one->filter.from_ms == other->filter.from_ms &&
           one->filter.to_ms == other->filter.to_ms;
}

struct gathering {
    struct ranked_groups *ranked_groups;
    uint32_t *by_stack; /* an index plus one */
    int sign;
};

static void gather_stack(uint32_t row_id, uint32_t stack_id, uint64_t weight, void *context)
{
    struct gathering *gathering = context;
    struct ranked_groups *ranked_groups = gathering->ranked_groups;

    if (!weight ||
        (ranked_groups->query.measure == VIEW_LEAKED && !leak_is_finding(&ranked_groups->groups.rows.items[row_id])))
        return;
    if (!gathering->by_stack[stack_id]) {
        VECTOR_ADD(&ranked_groups->stacks)->stack_id = stack_id;
        gathering->by_stack[stack_id] = (uint32_t)ranked_groups->stacks.count;
    }
    ranked_groups->stacks.items[gathering->by_stack[stack_id] - 1].weight += gathering->sign * (int64_t)weight;
}

static void gather_stacks(struct ranked_groups *ranked_groups, size_t stack_count)
{
    AUTO_FREE uint32_t *by_stack = memory_allocate(stack_count, sizeof *by_stack);

    groups_visit_stacks(&ranked_groups->groups, gather_stack, &(struct gathering){ranked_groups, by_stack, 1});
    groups_visit_stacks(&ranked_groups->earlier, gather_stack, &(struct gathering){ranked_groups, by_stack, -1});
}

static bool add_state_at(struct groups *groups, int64_t ms, struct error *error)
{
    struct filter *filter = &groups->analysis->filter;
    struct filter window = *filter;

    groups->query.about = LIVE_BLOCKS;
    filter->windowed |= ms != INT64_MAX;
    filter->base_ms = window.from_ms;
    filter->from_ms = 0;
    filter->to_ms = ms;
    filter->stops_at_end = true;
    bool added = groups_add_all(groups, error);
    *filter = window;
    return added;
}

/* A program frees what piled up as it exits, so a window with no end of its own ends before that. */
static bool find_exit(struct ranked_groups *ranked_groups, struct analysis *analysis, struct error *error)
{
    const struct query *query = &ranked_groups->query;
    int64_t ended_ms = query->process->row.ended_ms;
    struct span steady;

    if (query->filter.to_ms != INT64_MAX || ended_ms == STORE_UNKNOWN)
        return true;
    if (!history_find_steady_state(&steady, analysis, query->process, error))
        return false;
    if (steady.end_ms > query->filter.from_ms && steady.end_ms <= ended_ms)
        ranked_groups->exit_ms = steady.end_ms;
    return true;
}

static bool add_groups(struct ranked_groups *ranked_groups, struct report *report, struct error *error)
{
    const struct query *query = &ranked_groups->query;
    CLEANUP(leaks_deinit)
    struct leaks leaks = {.groups = &ranked_groups->groups, .suppressions = &report->suppressions};

    if (query->measure == VIEW_LEAKED)
        return leaks_add_all(&leaks, error);
    if (query->measure != VIEW_CHANGE)
        return groups_add_all(&ranked_groups->groups, error);
    if (!find_exit(ranked_groups, report->analysis, error))
        return false;
    int64_t end_ms = ranked_groups->exit_ms == STORE_UNKNOWN ? query->filter.to_ms : ranked_groups->exit_ms;
    return (!query->filter.from_ms || add_state_at(&ranked_groups->earlier, query->filter.from_ms, error)) &&
           add_state_at(&ranked_groups->groups, end_ms, error);
}

bool ranked_groups_update(struct ranked_groups *ranked_groups, struct report *report, const struct query *query,
                          struct error *error)
{
    struct recording *recording = report->recording;
    size_t warnings = recording->warnings.count;

    if (ranked_groups->is_done && weighs_the_same(&ranked_groups->query, query)) {
        VECTOR_EACH (message, &ranked_groups->warnings)
            recording_add_warning(recording, *message);
        return true;
    }
    ranked_groups_deinit(ranked_groups);
    ranked_groups->query = *query;
    ranked_groups->exit_ms = STORE_UNKNOWN;
    ranked_groups->query.focus = ranked_groups->query.search = NULL;
    ranked_groups->earlier = ranked_groups->groups = (struct groups){
        .analysis = report->analysis,
        .query = {query->by, ALL_OR_PEAK_BLOCKS, figures[query->measure], .processes_apart = true},
    };
    if (!add_groups(ranked_groups, report, error))
        return false;
    gather_stacks(ranked_groups, report->analysis->stacks.nodes.count);
    while (warnings < recording->warnings.count)
        *VECTOR_ADD(&ranked_groups->warnings) = recording->warnings.items[warnings++].message;
    ranked_groups->is_done = true;
    return true;
}
