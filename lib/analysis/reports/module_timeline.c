#include "analysis/reports/module_timeline.h"

#include <sys/param.h>

#include "store/tables/dropped_events.h"
#include "store/tables/usage_levels.h"

enum { COARSE_SHARE = 4 }; /* of a life: a span so long holds enough periods */

/* Its share of the highest moment is saved just before its first change after that moment. */
struct module_level {
    uint32_t binary_id;
    uint64_t bytes;
    uint64_t saved_bytes;
    uint64_t saved_epoch;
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

    /* For following periods. */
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

static bool find_modules(struct tracing *tracing, struct analysis *analysis, const struct counter_set_keys *keys,
                         uint32_t heap)
{
    AUTO_FREE uint32_t *by_binary = memory_allocate(analysis->recording->binaries.count + 1, sizeof *by_binary);
    struct owner owner;

    tracing->module_by_counter_set = memory_allocate(keys->count, sizeof(uint32_t));
    VECTOR_EACH (key, keys) {
        if (key->stack_id >= analysis->stacks.nodes.count)
            return false;
        if (key->heap != heap || !analysis_has_stack(analysis, key->stack_id, &owner))
            continue;
        if (!by_binary[owner.binary_id]) {
            VECTOR_ADD(&tracing->modules)->binary_id = owner.binary_id;
            by_binary[owner.binary_id] = (uint32_t)tracing->modules.count;
        }
        tracing->module_by_counter_set[key - keys->items] = by_binary[owner.binary_id];
    }
    return true;
}

static void close_part(struct tracing *tracing)
{
    VECTOR_EACH (module, &tracing->modules) {
        uint64_t bytes = module->saved_epoch == tracing->epoch ? module->saved_bytes : module->bytes;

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
        if (module->saved_epoch != tracing->epoch) {
            module->saved_epoch = tracing->epoch;
            module->saved_bytes = module->bytes;
        }
        module->bytes += (uint64_t)change->bytes;
        tracing->bytes += (uint64_t)change->bytes;
        if (tracing->bytes > tracing->peak_bytes) {
            tracing->peak_bytes = tracing->bytes;
            tracing->epoch++;
        }
    }
}

/* What falls is applied first, so that no sum on the way is higher than the last. */
static bool apply_period(const struct period *period, void *context)
{
    struct tracing *tracing = context;

    for (int rises = false; rises <= true && period->end_ms <= tracing->end_ms; rises++) {
        VECTOR_EACH (level, &period->levels) {
            if (level->counter_set >= tracing->counter_sets)
                return false;
            struct heap_change change = {.ms = period->end_ms - 1,
                                         .bytes =
                                             (int64_t)(level->bytes - tracing->counter_set_bytes[level->counter_set]),
                                         .counter_set = level->counter_set};
            if ((change.bytes > 0) == rises) {
                apply(&change, 1, tracing);
                tracing->counter_set_bytes[level->counter_set] = level->bytes;
            }
        }
    }
    return true;
}

static bool follow(struct tracing *tracing, struct analysis *analysis, const struct process *process, struct span span,
                   struct error *error)
{
    const struct process_row *row = &process->row;
    int64_t life_ms =
        (row->ended_ms == STORE_UNKNOWN ? analysis->recording->duration_ms : row->ended_ms) - row->started_ms;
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

    if (left->most != right->most)
        return left->most > right->most ? -1 : 1;
    return (left->binary_id > right->binary_id) - (left->binary_id < right->binary_id);
}

static void keep_largest(struct tracing *tracing, const struct recording *recording)
{
    struct module_timeline *timeline = tracing->timeline;

    if (tracing->modules.count)
        qsort(tracing->modules.items, tracing->modules.count, sizeof *tracing->modules.items, compare_modules);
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
    const struct counter_set_keys *keys =
        heap_changes_find_keys(&analysis->changes, analysis->recording, process, error);
    CLEANUP(tracing_deinit) struct tracing tracing = {.timeline = timeline};
    int64_t length = span.end_ms - span.start_ms;

    if (!keys || length <= 0)
        return keys;
    if (!find_modules(&tracing, analysis, keys, heap))
        return recording_report_damage(analysis->recording, error);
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
