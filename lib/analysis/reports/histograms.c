#include "analysis/reports/histograms.h"

#include "store/tables/dropped_events.h"

enum { LIFETIME_STEP = 10, NOT_COUNTED = UINT8_MAX };

struct counting {
    struct histograms *histograms;
    const uint8_t *size_classes; /* by counter set */
    int64_t from_ms;
    int64_t to_ms;
    size_t next_counter_set;
};

static size_t classify_lifetime(int64_t ms)
{
    size_t class = 0;

    for (int64_t limit = 1; class < LIFETIME_LONGEST && ms >= limit; limit *= LIFETIME_STEP)
        class ++;
    return class;
}

static void add(struct histogram_bar *bar, const struct heap_change *change, uint64_t sign)
{
    bar->blocks += sign * (uint64_t)change->blocks;
    bar->bytes += sign * (uint64_t)change->bytes;
}

static void apply(const struct heap_change *changes, size_t count, void *context)
{
    const struct counting *counting = context;
    struct histograms *histograms = counting->histograms;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        if (change->allocated_ms < counting->from_ms || change->allocated_ms >= counting->to_ms ||
            counting->size_classes[change->counter_set] == NOT_COUNTED)
            continue;
        add(&histograms->lifetimes[LIFETIME_UNENDED], change, 1);
        if (change->blocks > 0)
            add(&histograms->sizes[counting->size_classes[change->counter_set]], change, 1);
        else
            add(&histograms->lifetimes[classify_lifetime(change->ms - change->allocated_ms)], change, (uint64_t)-1);
    }
}

static void add_counter_set(const struct counter_set *counter_set, void *context)
{
    struct counting *counting = context;
    struct histogram_bar *lifetimes = counting->histograms->lifetimes;

    if (counting->size_classes[counting->next_counter_set++] == NOT_COUNTED)
        return;
    counting->histograms->sizes[counter_set->key.size_class].blocks += counter_set->allocs;
    counting->histograms->sizes[counter_set->key.size_class].bytes += counter_set->bytes;
    lifetimes[0].blocks += counter_set->short_lived;
    lifetimes[LIFETIME_LONGEST].blocks += counter_set->allocs - counter_set->short_lived - counter_set->live_blocks;
    lifetimes[LIFETIME_UNENDED].blocks += counter_set->live_blocks;
    lifetimes[LIFETIME_UNENDED].bytes += counter_set->live_bytes;
}

bool histograms_count(struct histograms *histograms, struct analysis *analysis, const struct process *process,
                      uint32_t heap, struct error *error)
{
    const struct counter_set_keys *keys =
        heap_changes_find_keys(&analysis->changes, analysis->recording, process, error);
    const struct filter *filter = &analysis->filter;
    struct dropped_events dropped;
    struct owner owner;

    if (!keys || !dropped_events_load(&dropped, analysis->recording, process->row.id, error))
        return false;
    AUTO_FREE uint8_t *size_classes = memory_allocate(keys->count, sizeof *size_classes);
    VECTOR_EACH (key, keys) {
        if (key->stack_id >= analysis->stacks.nodes.count)
            return recording_report_damage(analysis->recording, error);
        bool passes = (!filter->module && !filter->under) || analysis_has_stack(analysis, key->stack_id, &owner);
        size_classes[key - keys->items] = key->heap == heap && passes ? key->size_class : NOT_COUNTED;
    }
    struct counting counting = {histograms, size_classes, filter->windowed ? filter->from_ms : 0,
                                filter->windowed ? filter->to_ms : INT64_MAX, 0};
    histograms->is_coarse = !filter->windowed && (dropped.events || process->row.events > MAX_CACHED_CHANGES);
    if (histograms->is_coarse)
        return recording_visit_counter_sets(analysis->recording, process, add_counter_set, &counting, error);
    return dropped_events_warn(analysis->recording, process->row.id, counting.from_ms, error) &&
           heap_changes_visit(&analysis->changes, analysis->recording, process, INT64_MAX, apply, &counting, error);
}
