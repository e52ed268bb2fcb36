#include "analysis/growth/window_periods.h"

enum { SHORTEST_PERIOD_MS = 4 };

struct replayed_counter_set {
    struct counter_set_level level;
    bool has_changed; /* during the current period */
    bool held_before;
};

struct replay {
    struct span span;
    struct replayed_counter_set *counter_sets;
    VECTOR(uint32_t) changed;
    struct period period;
    int64_t due_ms;
    period_visitor *visit;
    void *context;
};

static void end_period(struct replay *replay)
{
    replay->period.levels.count = 0;
    VECTOR_EACH (number, &replay->changed) {
        struct replayed_counter_set *counter_set = &replay->counter_sets[*number];

        if (counter_set->held_before || counter_set->level.blocks)
            *VECTOR_ADD(&replay->period.levels) = counter_set->level;
        counter_set->has_changed = false;
    }
    replay->changed.count = 0;
    if (replay->period.levels.count)
        replay->visit(&replay->period, replay->context);
}

static void apply_changes(const struct heap_change *changes, size_t count, void *context)
{
    struct replay *replay = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        struct replayed_counter_set *counter_set = &replay->counter_sets[change->counter_set];
        struct counter_set_level *level = &counter_set->level;

        if (change->ms >= replay->due_ms) {
            end_period(replay);
            replay->period.start_ms = change->ms;
            replay->due_ms = change->ms + MAX(span_length(replay->span) / PERIODS_PER_LIFE, SHORTEST_PERIOD_MS);
        }
        if (!counter_set->has_changed) {
            *counter_set =
                (struct replayed_counter_set){{change->counter_set, false, level->blocks, level->bytes, UINT64_MAX},
                                              .has_changed = true,
                                              .held_before = level->blocks};
            *VECTOR_ADD(&replay->changed) = change->counter_set;
        }
        replay->period.end_ms = change->ms + 1;
        level->allocated |= change->blocks > 0;
        level->blocks += (uint64_t)change->blocks;
        level->bytes += (uint64_t)change->bytes;
        level->floor = MIN(level->floor, level->bytes);
    }
}

bool window_periods_visit(struct analysis *analysis, const struct process *process, size_t counter_set_count,
                          struct span span, period_visitor *visit, void *context, struct error *error)
{
    AUTO_FREE struct replayed_counter_set *counter_sets = memory_allocate(counter_set_count + 1, sizeof *counter_sets);
    struct replay replay = {
        .span = span, .counter_sets = counter_sets, .due_ms = span.start_ms, .visit = visit, .context = context};
    bool is_read = heap_changes_visit(&analysis->changes, analysis->recording, process, span.end_ms, apply_changes,
                                      &replay, error);

    end_period(&replay);
    period_deinit(&replay.period);
    VECTOR_FREE(&replay.changed);
    return is_read;
}
