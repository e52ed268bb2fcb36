#include "viewer/weighing.h"

#include "analysis/steady.h"
#include "store/dropped.h"

static const enum figure figures[VIEW_MEASURES] = {
    [VIEW_PEAK] = FIGURE_PEAK_BYTES, [VIEW_LIVE] = FIGURE_LIVE_BYTES,   [VIEW_ALLOCATED] = FIGURE_BYTES,
    [VIEW_CALLS] = FIGURE_ALLOCS,    [VIEW_LEAKED] = FIGURE_LIVE_BYTES, [VIEW_CHANGE] = FIGURE_LIVE_BYTES,
};

void weighing_deinit(struct weighing *weighing)
{
    groups_deinit(&weighing->groups);
    groups_deinit(&weighing->earlier);
    VECTOR_FREE(&weighing->stacks);
    VECTOR_FREE(&weighing->warnings);
    *weighing = (struct weighing){0};
}

static bool weighs_the_same(const struct query *one, const struct query *other)
{
    return one->heap == other->heap && one->measure == other->measure && one->by == other->by &&
           one->filter.windowed == other->filter.windowed && one->filter.from_ms == other->filter.from_ms &&
           one->filter.to_ms == other->filter.to_ms;
}

struct gathering {
    struct weighing *weighing;
    uint32_t *by_stack; /* an index plus one */
    int sign;
};

static void gather_stack(uint32_t row_id, uint32_t stack_id, uint64_t weight, void *context)
{
    struct gathering *gathering = context;
    struct weighing *weighing = gathering->weighing;

    if (!weight || (weighing->query.measure == VIEW_LEAKED && !leak_is_finding(&weighing->groups.rows.items[row_id])))
        return;
    if (!gathering->by_stack[stack_id]) {
        VECTOR_ADD(&weighing->stacks)->stack_id = stack_id;
        gathering->by_stack[stack_id] = (uint32_t)weighing->stacks.count;
    }
    weighing->stacks.items[gathering->by_stack[stack_id] - 1].weight += gathering->sign * (int64_t)weight;
}

static void gather_stacks(struct weighing *weighing, size_t stack_count)
{
    AUTO_FREE uint32_t *by_stack = memory_allocate(stack_count, sizeof *by_stack);

    groups_visit_stacks(&weighing->groups, gather_stack, &(struct gathering){weighing, by_stack, 1});
    groups_visit_stacks(&weighing->earlier, gather_stack, &(struct gathering){weighing, by_stack, -1});
}

static bool add_state_at(struct groups *groups, int64_t ms, struct error *error)
{
    struct filter *filter = &groups->analysis->filter;
    struct filter window = *filter;

    groups->question.about = LIVE_BLOCKS;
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
static bool find_exit(struct weighing *weighing, struct analysis *analysis, struct error *error)
{
    const struct query *query = &weighing->query;
    int64_t ended_ms = query->process->row.ended_ms;
    struct span steady;

    if (query->filter.to_ms != INT64_MAX || ended_ms == STORE_UNKNOWN)
        return true;
    if (!steady_find(&steady, analysis, query->process, error))
        return false;
    if (steady.end_ms > query->filter.from_ms && steady.end_ms <= ended_ms)
        weighing->exit_ms = steady.end_ms;
    return true;
}

static bool add_groups(struct weighing *weighing, struct report *report, struct error *error)
{
    const struct query *query = &weighing->query;
    CLEANUP(leaks_deinit) struct leaks leaks = {.groups = &weighing->groups, .suppressions = &report->suppressions};

    if (query->measure == VIEW_LEAKED)
        return leaks_add_all(&leaks, error);
    if (query->measure != VIEW_CHANGE)
        return groups_add_all(&weighing->groups, error);
    if (!find_exit(weighing, report->analysis, error))
        return false;
    int64_t end_ms = weighing->exit_ms == STORE_UNKNOWN ? query->filter.to_ms : weighing->exit_ms;
    return (!query->filter.from_ms || add_state_at(&weighing->earlier, query->filter.from_ms, error)) &&
           add_state_at(&weighing->groups, end_ms, error);
}

bool weighing_update(struct weighing *weighing, struct report *report, const struct query *query, struct error *error)
{
    struct recording *recording = report->recording;
    size_t warnings = recording->warnings.count;

    if (weighing->is_done && weighs_the_same(&weighing->query, query)) {
        VECTOR_EACH (message, &weighing->warnings)
            dropped_note(recording, *message);
        return true;
    }
    weighing_deinit(weighing);
    weighing->query = *query;
    weighing->exit_ms = STORE_UNKNOWN;
    weighing->query.focus = weighing->query.search = NULL;
    weighing->earlier = weighing->groups = (struct groups){
        .analysis = report->analysis,
        .question = {query->by, ALL_OR_PEAK_BLOCKS, figures[query->measure], .processes_apart = true},
    };
    if (!add_groups(weighing, report, error))
        return false;
    gather_stacks(weighing, report->analysis->stacks.nodes.count);
    while (warnings < recording->warnings.count)
        *VECTOR_ADD(&weighing->warnings) = recording->warnings.items[warnings++].message;
    weighing->is_done = true;
    return true;
}
