#include "analysis/growth/history_loader.h"

#include "analysis/growth/steady_state.h"
#include "store/tables/dropped_events.h"
#include "store/tables/memory_history.h"
#include "store/tables/stored_snapshot.h"

enum { SHORTEST_PERIOD_MS = 4 };

struct loading {
    struct process_history *history;
    struct analysis *analysis;
    VECTOR(uint64_t) allocs; /* by the recording's numbers */
    VECTOR(uint32_t) live_counter_sets;
    bool is_damaged;
};

static void loading_deinit(struct loading *loading)
{
    VECTOR_FREE(&loading->allocs);
    VECTOR_FREE(&loading->live_counter_sets);
}

static uint32_t renumber(struct loading *loading, uint32_t recorded_number)
{
    struct process_history *history = loading->history;

    if (!history->numbers[recorded_number]) {
        struct counter_set_key key = history->recorded_keys.items[recorded_number];

        *VECTOR_ADD(&history->keys) = key;
        *VECTOR_ADD(&history->allocs) = loading->allocs.items[recorded_number];
        *VECTOR_ADD(&history->is_import) = attribution_is_import(loading->analysis->attribution, key.stack_id);
        history->numbers[recorded_number] = (uint32_t)history->keys.count;
    }
    return history->numbers[recorded_number] - 1;
}

static void keep_counter_set(const struct counter_set *counter_set, void *context)
{
    struct loading *loading = context;

    loading->is_damaged |= counter_set->key.stack_id >= loading->analysis->stacks.nodes.count;
    if (counter_set->live_blocks)
        *VECTOR_ADD(&loading->live_counter_sets) = (uint32_t)loading->allocs.count;
    *VECTOR_ADD(&loading->history->recorded_keys) = counter_set->key;
    *VECTOR_ADD(&loading->allocs) = counter_set->allocs;
}

static bool load_counter_sets(struct loading *loading, struct error *error)
{
    struct process_history *history = loading->history;
    struct recording *recording = loading->analysis->recording;

    if (!recording_visit_counter_sets(recording, history->process, keep_counter_set, loading, error))
        return false;
    if (loading->is_damaged)
        return recording_report_damage(recording, error);
    history->numbers = memory_allocate(history->recorded_keys.count, sizeof *history->numbers);
    VECTOR_EACH (number, &loading->live_counter_sets)
        renumber(loading, *number);
    return true;
}

static bool keep_period(const struct period *period, void *context)
{
    struct loading *loading = context;
    struct process_history *history = loading->history;

    VECTOR_EACH (level, &period->levels)
        if (level->counter_set >= history->recorded_keys.count)
            return false;
    if (period->end_ms > history->clock.span.end_ms)
        return true;
    struct period *copy = VECTOR_ADD(&history->periods);
    *copy = (struct period){.start_ms = period->start_ms, .end_ms = period->end_ms};
    VECTOR_RESERVE(&copy->levels, period->levels.count + 1);
    VECTOR_EACH (level, &period->levels) {
        struct counter_set_level *kept = VECTOR_ADD(&copy->levels);

        *kept = *level;
        kept->counter_set = renumber(loading, level->counter_set);
    }
    return true;
}

/* A counter set's level, as the events so far have made it. */
struct rebuilt_level {
    struct counter_set_level level;
    bool has_changed; /* during the current period */
    bool held_before;
};

struct period_maker {
    struct loading *loading;
    struct rebuilt_level *counter_sets;
    VECTOR(uint32_t) changed;
    struct period period;
    int64_t period_ms;
    int64_t due_ms; /* when the next period begins */
};

static void end_period(struct period_maker *maker)
{
    maker->period.levels.count = 0;
    VECTOR_EACH (number, &maker->changed) {
        struct rebuilt_level *counter_set = &maker->counter_sets[*number];

        if (counter_set->held_before || counter_set->level.blocks)
            *VECTOR_ADD(&maker->period.levels) = counter_set->level;
        counter_set->has_changed = false;
    }
    maker->changed.count = 0;
    if (maker->period.levels.count)
        keep_period(&maker->period, maker->loading);
}

static void apply_changes(const struct heap_change *changes, size_t count, void *context)
{
    struct period_maker *maker = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        struct rebuilt_level *counter_set = &maker->counter_sets[change->counter_set];
        struct counter_set_level *level = &counter_set->level;

        if (change->ms >= maker->due_ms) {
            end_period(maker);
            maker->period.start_ms = change->ms;
            maker->due_ms = change->ms + maker->period_ms;
        }
        if (!counter_set->has_changed) {
            *counter_set = (struct rebuilt_level){{change->counter_set, false, level->blocks, level->bytes, UINT64_MAX},
                                                  .has_changed = true,
                                                  .held_before = level->blocks};
            *VECTOR_ADD(&maker->changed) = change->counter_set;
        }
        maker->period.end_ms = change->ms + 1;
        level->allocated |= change->blocks > 0;
        level->blocks += (uint64_t)change->blocks;
        level->bytes += (uint64_t)change->bytes;
        level->floor = MIN(level->floor, level->bytes);
    }
}

/* Works out periods from the events: one for all that came before the span, and up to PERIODS_PER_LIFE within it. */
static bool make_periods(struct loading *loading, struct span span, struct error *error)
{
    struct analysis *analysis = loading->analysis;
    AUTO_FREE struct rebuilt_level *counter_sets = memory_allocate(loading->allocs.count, sizeof *counter_sets);
    struct period_maker maker = {loading, counter_sets,
                                 .period_ms = MAX(span_length(span) / PERIODS_PER_LIFE, SHORTEST_PERIOD_MS),
                                 .due_ms = span.start_ms};
    bool is_read = heap_changes_visit(&analysis->changes, analysis->recording, loading->history->process, span.end_ms,
                                      apply_changes, &maker, error);

    end_period(&maker);
    period_deinit(&maker.period);
    VECTOR_FREE(&maker.changed);
    return is_read;
}

/* The stored periods serve for a whole life. A window may be shorter than one of them, so its periods are worked out
 * from the events, unless those were dropped. */
static bool load_periods(struct loading *loading, struct error *error)
{
    struct process_history *history = loading->history;
    struct analysis *analysis = loading->analysis;
    struct span *span = &history->clock.span;
    uint32_t id = history->process->row.id;
    struct dropped_events dropped;

    if (!dropped_events_load(&dropped, analysis->recording, id, error))
        return false;
    if (analysis->filter.windowed && !dropped_events_affect(dropped, span->start_ms))
        return make_periods(loading, *span, error);
    if (analysis->filter.windowed) {
        recording_add_warning(analysis->recording,
                              "the events of this window were dropped to keep the file under --max-size, so "
                              "growth is judged from coarser levels, and its ends are moved to theirs");
        if (!usage_levels_align(analysis->recording, id, &span->start_ms, &span->end_ms, error))
            return false;
    }
    return usage_levels_visit(analysis->recording, id, keep_period, loading, error);
}

/* Whether most changes in a period come from imports. That also holds while an exiting interpreter unloads them. */
static bool is_mostly_import(const struct process_history *history, const struct period *period)
{
    size_t imports = 0;

    VECTOR_EACH (level, &period->levels)
        if (history->is_import.items[level->counter_set])
            imports++;
    return imports && 2 * imports >= period->levels.count;
}

/* Builds the work clock from the timeline. A point has the figures from just before its time, so its new calls were
 * made soon after the previous point, and belong to the period that holds that previous point. */
static void add_intervals(struct process_history *history, const struct timeline *timeline)
{
    const struct process *process = history->process;
    AUTO_FREE uint64_t *allocs = memory_allocate(process->heaps.count, sizeof *allocs);
    struct work_interval interval = {.span.start_ms = process->row.started_ms};
    size_t next_period = 0;
    bool is_import = false;
    int64_t import_end_ms = 0;

    VECTOR_EACH (point, timeline) {
        uint32_t heap = process_find_heap(process, point->heap)->number;
        interval.calls += bytes_beyond(point->allocs, allocs[heap]);
        allocs[heap] = point->allocs;
        if (point->ms <= interval.span.start_ms ||
            (point + 1 < timeline->items + timeline->count && point[1].ms == point->ms))
            continue;
        for (; next_period < history->periods.count; next_period++) {
            /* The first interval begins with the process, whose first call may come much later. */
            if (history->periods.items[next_period].start_ms > (next_period ? interval.span.start_ms : point->ms - 1))
                break;
            is_import = is_mostly_import(history, &history->periods.items[next_period]);
            import_end_ms = history->periods.items[next_period].end_ms;
        }
        interval.span.end_ms = point->ms;
        /* A process that keeps no block has no periods at all. Only its first interval then counts as an import. */
        interval.is_import = next_period ? is_import && interval.span.start_ms < import_end_ms
                                         : interval.span.start_ms == process->row.started_ms;
        if (interval.calls)
            *VECTOR_ADD(&history->clock.intervals) = interval;
        interval = (struct work_interval){.span.start_ms = point->ms};
    }
}

/* A program may wait at its end while a snapshot is taken. That is neither work nor rest. */
static bool find_last_wait(struct process_history *history, struct recording *recording, struct error *error)
{
    AUTO_FREE_VECTOR struct snapshot_rows rows = {0};

    history->finished_ms = INT64_MAX;
    if (!snapshot_rows_load(&rows, recording, history->process, error))
        return false;
    VECTOR_EACH (row, &rows)
        if (row->reason == SNAPSHOT_TEARDOWN && row->ms >= 0)
            history->finished_ms = row->ms;
    return true;
}

static bool load(struct process_history *history, struct analysis *analysis, struct error *error)
{
    AUTO_FREE_VECTOR struct timeline timeline = {0};
    CLEANUP(loading_deinit) struct loading loading = {.history = history, .analysis = analysis};
    const struct process_row *row = &history->process->row;
    struct work_clock *clock = &history->clock;
    int64_t end_ms = analysis_end_ms(analysis, history->process) + 1;

    clock->span.end_ms = MAX(MIN(history->window.end_ms, end_ms), 0);
    clock->span.start_ms = MIN(MAX(history->window.start_ms, row->started_ms), clock->span.end_ms);
    clock->has_ended = history->window.end_ms != INT64_MAX || (row->ending && row->ending != ENDED_BY_DETACH);
    if (!load_counter_sets(&loading, error) || !load_periods(&loading, error) ||
        !find_last_wait(history, analysis->recording, error) ||
        !timeline_load(&timeline, analysis->recording, history->process, error))
        return false;
    add_intervals(history, &timeline);
    history->steady = clock->span;
    if (!analysis->filter.windowed)
        history->steady.start_ms = steady_state_find_start(clock);
    if (history->window.end_ms == INT64_MAX && row->exit_code != STORE_UNKNOWN)
        history->steady.end_ms =
            steady_state_find_end(&timeline, history->process, history->steady, history->finished_ms);
    return true;
}

const struct process_history *history_find(struct analysis *analysis, const struct process *process,
                                           struct error *error)
{
    const struct filter *filter = &analysis->filter;
    struct span window =
        filter->windowed ? (struct span){filter->from_ms, filter->to_ms} : (struct span){-1, INT64_MAX};
    struct process_history *history = analysis->history;

    if (history && history->process == process && memcmp(&history->window, &window, sizeof window) == 0)
        return history;
    history_destroy(history);
    history = memory_allocate(1, sizeof *history);
    *history = (struct process_history){.process = process, .window = window};
    analysis->history = load(history, analysis, error) ? history : NULL;
    if (!analysis->history)
        history_destroy(history);
    return analysis->history;
}

bool history_find_steady_state(struct span *span, struct analysis *analysis, const struct process *process,
                               struct error *error)
{
    bool is_windowed = analysis->filter.windowed;

    analysis->filter.windowed = false;
    const struct process_history *history = history_find(analysis, process, error);
    analysis->filter.windowed = is_windowed;
    if (history)
        *span = history->steady;
    return history;
}
