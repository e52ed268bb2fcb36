#include "analysis/reports/histograms.h"

#include "store/tables/dropped_events.h"

enum { LIFETIME_STEP = 10 };

struct counting {
    struct histograms *histograms;
    const struct counter_set_keys *keys;
    const bool *selected; /* by counter set */
    int64_t from_ms;
    int64_t to_ms;
    size_t next_counter_set;
};

static size_t classify_lifetime(int64_t ms)
{
    size_t index = 0;

    for (int64_t limit = 1; index < LIFETIME_LONGEST && ms >= limit; limit *= LIFETIME_STEP)
        index++;
    return index;
}

static void add(struct amount *bar, const struct heap_change *change, uint64_t sign)
{
    amount_add(bar, sign * (uint64_t)change->blocks, sign * (uint64_t)change->bytes);
}

static void apply(const struct heap_change *changes, size_t count, void *context)
{
    const struct counting *counting = context;
    struct histograms *histograms = counting->histograms;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        if (change->allocated_ms < counting->from_ms || change->allocated_ms >= counting->to_ms ||
            !counting->selected[change->counter_set])
            continue;
        add(&histograms->lifetimes[LIFETIME_UNENDED], change, 1);
        if (change->blocks > 0)
            add(&histograms->sizes[counting->keys->items[change->counter_set].size_class], change, 1);
        else
            add(&histograms->lifetimes[classify_lifetime(change->ms - change->allocated_ms)], change, (uint64_t)-1);
    }
}

static void add_counter_set(const struct counter_set *counter_set, void *context)
{
    struct counting *counting = context;
    struct amount *lifetimes = counting->histograms->lifetimes;

    if (!counting->selected[counting->next_counter_set++])
        return;
    amount_add(&counting->histograms->sizes[counter_set->key.size_class], counter_set->allocs, counter_set->bytes);
    lifetimes[0].blocks += counter_set->short_lived;
    lifetimes[LIFETIME_LONGEST].blocks += counter_set->allocs - counter_set->short_lived - counter_set->live_blocks;
    amount_add(&lifetimes[LIFETIME_UNENDED], counter_set->live_blocks, counter_set->live_bytes);
}

bool histograms_count(struct histograms *histograms, struct analysis *analysis, const struct process *process,
                      uint32_t heap, struct error *error)
{
    const struct counter_set_keys *keys = NULL;
    AUTO_FREE bool *selected = analysis_select_counter_sets(analysis, process, heap, &keys, error);
    const struct filter *filter = &analysis->filter;
    struct dropped_events dropped;

    if (!selected || !dropped_events_load(&dropped, analysis->recording, process->row.id, error))
        return false;
    struct counting counting = {histograms, keys, selected, .from_ms = filter->windowed ? filter->from_ms : 0,
                                .to_ms = filter->windowed ? filter->to_ms : INT64_MAX};
    histograms->is_coarse = !filter->windowed && (dropped.events || process->row.events > MAX_CACHED_CHANGES);
    if (histograms->is_coarse)
        return recording_visit_counter_sets(analysis->recording, process, add_counter_set, &counting, error);
    return dropped_events_warn(analysis->recording, process->row.id, counting.from_ms, error) &&
           heap_changes_visit(&analysis->changes, analysis->recording, process, INT64_MAX, apply, &counting, error);
}
