#include "analysis/findings/holders.h"

/* The stacks of one row of a line table, with what each of them gained. */
struct row_stacks {
    struct map numbers; /* by heap and stack: an index in `gains` plus one */
    VECTOR(uint64_t) gains;
};

static void row_stacks_deinit(struct row_stacks *stacks)
{
    map_deinit(&stacks->numbers);
    VECTOR_FREE(&stacks->gains);
}

/* A line's other stacks make its temporaries, whose holders are not the answer. Garbage has no gain, as it is freed. */
static void list_stacks(struct row_stacks *stacks, const struct finding *finding, const struct row_trends *trends)
{
    for (size_t number = 0; number < trends->history->keys.count; number++) {
        const struct counter_set_key *key = &trends->history->keys.items[number];

        if (trends->counter_sets[number].row != finding->line_row)
            continue;
        uint64_t *gain = VECTOR_FOR_KEY(&stacks->gains, &stacks->numbers, map_key_of_pair(key->heap, key->stack_id));
        *gain += finding->kind == FINDING_GARBAGE ? finding->bytes : counter_set_gain(&trends->counter_sets[number]);
    }
}

static uint64_t limit_to_gain(const struct holder_stack_row *stack, void *context)
{
    const struct row_stacks *stacks = context;
    uint32_t number = map_get(&stacks->numbers, map_key_of_pair(stack->heap, stack->stack_id));

    return number ? stacks->gains.items[number - 1] : 0;
}

static uint64_t limit_to_stack(const struct holder_stack_row *stack, void *context)
{
    const struct finding *finding = context;

    return stack->stack_id == finding->stack_id ? UINT64_MAX : 0;
}

static struct holder_shares find_shares(struct finding *finding, const struct analysis *analysis,
                                        const struct line_table *table, const struct snapshot_series *series)
{
    struct holder_query query = {
        finding->bytes, {finding->from_ms, finding->to_ms}, .is_garbage = finding->kind == FINDING_GARBAGE};
    bool piles_up = finding->kind == FINDING_GROWING || finding->kind == FINDING_GREW;
    bool is_unfiltered = !analysis->filter.heap && !filter_selects_stacks(&analysis->filter);

    if (finding->line_row && (piles_up || query.is_garbage)) {
        CLEANUP(row_stacks_deinit) struct row_stacks stacks = {0};

        list_stacks(&stacks, finding, &table->trends);
        query.limit = limit_to_gain;
        query.context = &stacks;
        return holder_shares_find(series, &query);
    }
    if (finding->stack_id && (finding->kind == FINDING_FILLING || finding->kind == FINDING_SHARED)) {
        /* A block that is being filled has had its whole size from the start. */
        query.rise = finding->kind == FINDING_FILLING ? (struct span){0} : query.rise;
        query.limit = limit_to_stack;
        query.context = finding;
        return holder_shares_find(series, &query);
    }
    if (is_unfiltered && (piles_up || finding->kind == FINDING_UNEXPLAINED))
        return holder_shares_find_by_change(series, &query, piles_up && !finding->is_vague);
    return (struct holder_shares){0};
}

void finding_find_holders(struct finding *finding, struct analysis *analysis, const struct line_table *table,
                          const struct snapshot_series *series)
{
    if (series->count && !finding->is_trivial)
        finding->holders = named_holders_make(find_shares(finding, analysis, table, series));
}
