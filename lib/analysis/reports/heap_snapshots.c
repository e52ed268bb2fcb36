#include "analysis/reports/heap_snapshots.h"

struct taking {
    struct heap_snapshot *next;
    struct heap_snapshot *end;
    const struct counter_set_keys *keys;
    const bool *selected; /* by counter set */
    uint64_t *levels;     /* by counter set: its live bytes */
    uint64_t bytes;
};

static void take_next(struct taking *taking)
{
    struct heap_snapshot *snapshot = taking->next++;

    snapshot->bytes = taking->bytes;
    for (size_t counter_set = 0; snapshot->is_detailed && counter_set < taking->keys->count; counter_set++)
        if (taking->levels[counter_set])
            *VECTOR_ADD(&snapshot->stacks) =
                (struct stack_bytes){taking->keys->items[counter_set].stack_id, taking->levels[counter_set]};
}

static void apply(const struct heap_change *changes, size_t count, void *context)
{
    struct taking *taking = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        while (taking->next < taking->end && taking->next->ms < change->ms)
            take_next(taking);
        if (taking->selected[change->counter_set]) {
            taking->levels[change->counter_set] += (uint64_t)change->bytes;
            taking->bytes += (uint64_t)change->bytes;
        }
    }
}

bool heap_snapshots_take(struct heap_snapshot *snapshots, size_t count, struct analysis *analysis,
                         const struct process *process, uint32_t heap, struct error *error)
{
    const struct counter_set_keys *keys = NULL;
    AUTO_FREE bool *selected = analysis_select_counter_sets(analysis, process, heap, &keys, error);

    if (!selected)
        return false;
    AUTO_FREE uint64_t *levels = memory_allocate(keys->count, sizeof *levels);
    struct taking taking = {snapshots, snapshots + count, keys, selected, levels, 0};
    if (count && !heap_changes_visit(&analysis->changes, analysis->recording, process, snapshots[count - 1].ms + 1,
                                     apply, &taking, error))
        return false;
    while (taking.next < taking.end)
        take_next(&taking);
    return true;
}
