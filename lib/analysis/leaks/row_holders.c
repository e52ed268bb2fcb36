#include "analysis/leaks/row_holders.h"

/* The stacks of the rows that are shown. */
struct row_stacks {
    struct map is_shown; /* by a row's id */
    struct map members;  /* by a row's id and a stack */
};

struct row_query {
    const struct row_stacks *stacks;
    uint32_t row_id;
    const struct process *process;
    const char *heap;
};

static void row_stacks_deinit(struct row_stacks *stacks)
{
    map_deinit(&stacks->is_shown);
    map_deinit(&stacks->members);
}

static void note_stack(uint32_t row_id, uint32_t stack_id, uint64_t weight UNUSED, void *context)
{
    struct row_stacks *stacks = context;

    if (map_get(&stacks->is_shown, map_key_of_pair(row_id, 1)))
        map_put(&stacks->members, map_key_of_pair(row_id, stack_id), 1);
}

static uint64_t limit_to_row(const struct holder_stack_row *stack, void *context)
{
    const struct row_query *query = context;
    bool is_member = map_get(&query->stacks->members, map_key_of_pair(query->row_id, stack->stack_id)) &&
                     strcmp(query->process->heaps.items[stack->heap].name, query->heap) == 0;

    return is_member ? UINT64_MAX : 0;
}

/* A growing row rose when the finding of its line did, or else for all of its process's life. */
static struct span find_rise(const struct row_holders *holders, const struct group *row, const struct process *process)
{
    struct analysis *analysis = holders->groups->analysis;
    struct finding place = {0};

    if (leak_verdict(row) != VERDICT_GROWING)
        return (struct span){0};
    finding_locate(&place, analysis, row->stack_id);
    VECTOR_EACH (finding, &holders->findings->list)
        if (finding->to_ms && finding->process == process && finding_shares_line(finding, &place))
            return (struct span){finding->from_ms, finding->to_ms};
    return (struct span){process->row.started_ms, analysis_end_ms(analysis, process)};
}

static void search_process(struct row_holders *holders, const struct row_stacks *stacks,
                           const struct snapshot_series *series)
{
    const struct groups *groups = holders->groups;

    VECTOR_EACH (row, &groups->rows) {
        struct named_holders *best = &holders->by_row.items[row - groups->rows.items];
        struct row_query context = {stacks, row->id, series->process, groups->totals.items[row->total].heap};
        bool is_lost = leak_verdict(row) == VERDICT_LOST || leak_verdict(row) == VERDICT_INDIRECT;

        if (is_lost || (row->process && row->process != series->process))
            continue;
        /* Of a row that spans processes, this one has an unknown part. */
        size_t processes = row->process ? 1 : groups->analysis->recording->processes.count;
        struct holder_query query = {row->figures[FIGURE_LIVE_BYTES] / processes,
                                     find_rise(holders, row, series->process), .limit = limit_to_row,
                                     .context = &context};
        struct named_holders found = named_holders_make(holder_shares_find(series, &query));
        if (found.total_bytes > best->total_bytes) {
            named_holders_deinit(best);
            *best = found;
        } else {
            named_holders_deinit(&found);
        }
    }
}

bool row_holders_find(struct row_holders *holders, struct error *error)
{
    struct analysis *analysis = holders->groups->analysis;
    CLEANUP(row_stacks_deinit) struct row_stacks stacks = {0};

    VECTOR_EACH (row, &holders->groups->rows) {
        map_put(&stacks.is_shown, map_key_of_pair(row->id, 1), 1);
        VECTOR_ADD(&holders->by_row);
    }
    groups_visit_stacks(holders->groups, note_stack, &stacks);
    VECTOR_EACH (process, &analysis->recording->processes) {
        CLEANUP(snapshot_series_deinit) struct snapshot_series series = {0};

        if (!filter_has_process(&analysis->filter, process))
            continue;
        if (!snapshot_series_load(&series, analysis->recording, process, error))
            return false;
        if (series.count)
            search_process(holders, &stacks, &series);
    }
    return true;
}

void row_holders_deinit(struct row_holders *holders)
{
    VECTOR_EACH (named, &holders->by_row)
        named_holders_deinit(named);
    VECTOR_FREE(&holders->by_row);
}
