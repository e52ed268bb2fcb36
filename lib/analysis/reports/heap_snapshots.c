#include "analysis/reports/heap_snapshots.h"

struct level {
    bool counts;
    uint64_t bytes;
};

struct taking {
    struct heap_snapshot *next;
    struct heap_snapshot *end;
    const struct counter_set_keys *keys;
    struct level *levels; /* by counter set */
    uint64_t bytes;
};

static void take_next(struct taking *taking)
{
    struct heap_snapshot *snapshot = taking->next++;

    snapshot->bytes = taking->bytes;
    for (size_t counter_set = 0; snapshot->is_detailed && counter_set < taking->keys->count; counter_set++)
        if (taking->levels[counter_set].bytes)
            *VECTOR_ADD(&snapshot->stacks) =
                (struct stack_bytes){taking->keys->items[counter_set].stack_id, taking->levels[counter_set].bytes};
}

static void apply(const struct heap_change *changes, size_t count, void *context)
{
    struct taking *taking = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        while (taking->next < taking->end && taking->next->ms < change->ms)
            take_next(taking);
        if (taking->levels[change->counter_set].counts) {
            taking->levels[change->counter_set].bytes += (uint64_t)change->bytes;
            taking->bytes += (uint64_t)change->bytes;
        }
    }
}

bool heap_snapshots_take(struct heap_snapshot *snapshots, size_t count, struct analysis *analysis,
                         const struct process *process, uint32_t heap, struct error *error)
{
    const struct counter_set_keys *keys =
        heap_changes_find_keys(&analysis->changes, analysis->recording, process, error);
    struct owner owner;

    if (!keys)
        return false;
    AUTO_FREE struct level *levels = memory_allocate(keys->count, sizeof *levels);
    struct taking taking = {snapshots, snapshots + count, keys, levels, 0};
    VECTOR_EACH (key, keys) {
        if (key->stack_id >= analysis->stacks.nodes.count)
            return recording_report_damage(analysis->recording, error);
        levels[key - keys->items].counts = key->heap == heap && analysis_has_stack(analysis, key->stack_id, &owner);
    }
    if (count && !heap_changes_visit(&analysis->changes, analysis->recording, process, snapshots[count - 1].ms + 1,
                                     apply, &taking, error))
        return false;
    while (taking.next < taking.end)
        take_next(&taking);
    return true;
}
