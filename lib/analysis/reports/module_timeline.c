#include "analysis/reports/module_timeline.h"

#include "store/tables/dropped_events.h"

enum { COARSE_SHARE = 4 }; /* a span of this share of a process's life has enough stored periods */

struct module_level {
    uint32_t binary_id;
    struct peak_share held; /* its peak is the highest moment of the current part */
    uint64_t most;
    uint64_t points[MODULE_TIMELINE_POINTS];
};

struct tracing {
    struct module_timeline *timeline;
    uint32_t *module_by_counter_set; /* an index plus one, or 0 if the counter set does not count */
    VECTOR(struct module_level) modules;
    size_t opened; /* how many parts have begun */
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t epoch;

    /* These are used only when periods stand in for events. */
    int64_t end_ms;
    size_t counter_sets;
    uint64_t *counter_set_bytes;
};

static void tracing_deinit(struct tracing *tracing)
{
    free(tracing->module_by_counter_set);
    free(tracing->counter_set_bytes);
    VECTOR_FREE(&tracing->modules);
}

static void find_modules(struct tracing *tracing, struct analysis *analysis, const struct counter_set_keys *keys,
                         const bool *selected)
{
    CLEANUP(map_deinit) struct map numbers = {0};

    tracing->module_by_counter_set = memory_allocate(keys->count, sizeof(uint32_t));
    for (size_t index = 0; index < keys->count; index++) {
        if (!selected[index])
            continue;
        uint32_t binary_id = attribution_find_owner(analysis->attribution, keys->items[index].stack_id).binary_id;
        VECTOR_FOR_KEY(&tracing->modules, &numbers, binary_id)->binary_id = binary_id;
        tracing->module_by_counter_set[index] = map_get(&numbers, binary_id);
    }
}

static void close_part(struct tracing *tracing)
{
    VECTOR_EACH (module, &tracing->modules) {
        uint64_t bytes = peak_share_save(&module->held, tracing->epoch).bytes;

        module->points[tracing->opened - 1] = bytes;
        module->most = MAX(module->most, bytes);
    }
}

static void advance(struct tracing *tracing, int64_t ms)
{
    while (tracing->opened < tracing->timeline->points && ms >= tracing->timeline->ms[tracing->opened]) {
        if (tracing->opened)
            close_part(tracing);
        tracing->opened++;
        tracing->peak_bytes = tracing->bytes;
        tracing->epoch++;
    }
}

static void apply(const struct heap_change *changes, size_t count, void *context)
{
    struct tracing *tracing = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        if (!tracing->module_by_counter_set[change->counter_set])
            continue;
        struct module_level *module = &tracing->modules.items[tracing->module_by_counter_set[change->counter_set] - 1];
        advance(tracing, change->ms);
        peak_share_save(&module->held, tracing->epoch);
        module->held.now.bytes += (uint64_t)change->bytes;
        tracing->bytes += (uint64_t)change->bytes;
        if (tracing->bytes > tracing->peak_bytes) {
            tracing->peak_bytes = tracing->bytes;
            tracing->epoch++;
        }
    }
}

static void apply_levels(struct tracing *tracing, const struct period *period, bool wants_rises)
{
    VECTOR_EACH (level, &period->levels) {
        struct heap_change change = {.ms = period->end_ms - 1,
                                     .bytes = (int64_t)(level->bytes - tracing->counter_set_bytes[level->counter_set]),
                                     .counter_set = level->counter_set};

        if ((change.bytes > 0) == wants_rises) {
            apply(&change, 1, tracing);
            tracing->counter_set_bytes[level->counter_set] = level->bytes;
        }
    }
}

/* Falls are applied before rises, so that no sum on the way is higher than the period's last. */
static bool apply_period(const struct period *period, void *context)
{
    struct tracing *tracing = context;

    if (period->end_ms > tracing->end_ms)
        return true;
    VECTOR_EACH (level, &period->levels)
        if (level->counter_set >= tracing->counter_sets)
            return false;
    apply_levels(tracing, period, false);
    apply_levels(tracing, period, true);
    return true;
}

static bool follow(struct tracing *tracing, struct analysis *analysis, const struct process *process, struct span span,
                   struct error *error)
{
    const struct process_row *row = &process->row;
    int64_t life_ms = analysis_end_ms(analysis, process) - row->started_ms;
    struct dropped_events dropped;

    if (!dropped_events_load(&dropped, analysis->recording, row->id, error))
        return false;
    tracing->timeline->is_coarse =
        dropped_events_affect(dropped, span.start_ms) ||
        (row->events > MAX_CACHED_CHANGES && span.end_ms - span.start_ms > life_ms / COARSE_SHARE);
    if (!tracing->timeline->is_coarse)
        return heap_changes_visit(&analysis->changes, analysis->recording, process, span.end_ms, apply, tracing, error);
    tracing->end_ms = span.end_ms;
    tracing->counter_set_bytes = memory_allocate(tracing->counter_sets, sizeof *tracing->counter_set_bytes);
    return usage_levels_visit(analysis->recording, row->id, apply_period, tracing, error);
}

static int compare_modules(const void *left_pointer, const void *right_pointer)
{
    const struct module_level *left = left_pointer;
    const struct module_level *right = right_pointer;

    return DESCENDING(left->most, right->most) ?: ASCENDING(left->binary_id, right->binary_id);
}

static void keep_largest(struct tracing *tracing, const struct recording *recording)
{
    struct module_timeline *timeline = tracing->timeline;

    VECTOR_SORT(&tracing->modules, compare_modules);
    VECTOR_EACH (module, &tracing->modules) {
        if (!module->most)
            break;
        if (timeline->count < MAX_NAMED_MODULES)
            timeline->items[timeline->count].module =
                module->binary_id ? recording->binaries.items[module->binary_id - 1].name : "[no module]";
        timeline->count = MIN(timeline->count, MAX_NAMED_MODULES) + 1;
        for (size_t point = 0; point < timeline->points; point++)
            timeline->items[timeline->count - 1].bytes[point] += module->points[point];
    }
}

bool module_timeline_load(struct module_timeline *timeline, struct analysis *analysis, const struct process *process,
                          uint32_t heap, struct span span, struct error *error)
{
    const struct counter_set_keys *keys = NULL;
    AUTO_FREE bool *selected = analysis_select_counter_sets(analysis, process, heap, &keys, error);
    CLEANUP(tracing_deinit) struct tracing tracing = {.timeline = timeline};
    int64_t length = span_length(span);

    if (!selected || length <= 0)
        return selected != NULL;
    find_modules(&tracing, analysis, keys, selected);
    timeline->points = (size_t)MIN(length, MODULE_TIMELINE_POINTS);
    for (size_t point = 0; point < timeline->points; point++)
        timeline->ms[point] = span.start_ms + (int64_t)((double)length * (double)point / (double)timeline->points);
    tracing.counter_sets = keys->count;
    if (!follow(&tracing, analysis, process, span, error))
        return false;
    advance(&tracing, INT64_MAX);
    close_part(&tracing);
    keep_largest(&tracing, analysis->recording);
    return true;
}
