#include "analysis/growth/growth.h"

#include "analysis/growth/history_loader.h"
#include "analysis/growth/imports.h"

enum { LEAST_CACHED_BYTES = 1024, LEAST_CACHED_BLOCKS = 4 };

struct routing {
    struct row_trends *trends;
    size_t first_row; /* the id of this process's first group */
};

static void route(struct group_builder *builder, const struct counter_set *counter_set, uint32_t number, void *context)
{
    struct routing *routing = context;
    const struct group *row = groups_place(builder, counter_set, counter_set->key.pool != 0);
    uint32_t found = history_find_counter_set(routing->trends->history, number);

    if (row && found)
        routing->trends->counter_sets[found - 1].row = (uint32_t)(row->id - routing->first_row + 1);
}

/* Puts each counter set in a group. Stacks are weighed by their bytes at the peak. The window is ignored here, since
 * blocks from before it are still held within it. */
static bool route_counter_sets(struct groups *groups, const struct process *process, struct routing *routing,
                               struct error *error)
{
    struct filter filter = groups->analysis->filter;
    enum figure weight = groups->query.weight;

    groups->query.about = ALL_BLOCKS;
    groups->query.processes_apart = true;
    groups->query.weight = FIGURE_PEAK_BYTES;
    groups->analysis->filter.windowed = false;
    bool is_routed = groups_route_process(groups, process, route, routing, error);
    groups->analysis->filter = filter;
    groups->query.weight = weight;
    return is_routed;
}

/* A cache that was full from the start never rose, but shows by its turnover: it goes on allocating in the second half
 * of the span, and holds at least half of its memory throughout the middle. */
static bool is_full_cache(const struct row_trend *row, const struct group_growth *growth)
{
    int64_t middle_ms = growth->span.start_ms + span_length(growth->span) / 2;
    bool turns_over_late = false;

    VECTOR_EACH (reading, &row->history.readings)
        turns_over_late |= reading->turns_over && reading->ms >= middle_ms && reading->ms < growth->span.end_ms;
    return turns_over_late && row->blocks >= LEAST_CACHED_BLOCKS &&
           growth->series->floors[TREND_POINTS / 2] >= MAX(row->bytes / 2, LEAST_CACHED_BYTES);
}

static void add_row(struct growth *growth, const struct row_trend *row, const struct process_history *history)
{
    struct group *group = &growth->groups->rows.items[growth->rows.count];
    struct group_growth *own = VECTOR_ADD(&growth->rows);

    *own = (struct group_growth){.span = history->steady,
                                 .trend = row->trend,
                                 .blocks = row->blocks,
                                 .bytes = row->bytes,
                                 .gained = row->gained,
                                 .can_be_judged = trend_can_be_judged(&history->clock)};
    if (row->history.readings.count) {
        own->series = memory_allocate(1, sizeof *own->series);
        *own->series = series_of_history(&row->history, history->steady);
        for (size_t point = 0; point < TREND_POINTS; point++)
            own->series->floors[point] += row->one_off_bytes;
        if (own->trend.kind == TREND_FLAT && is_full_cache(row, own))
            own->trend.kind = TREND_PLATEAU;
    }
    group->figures[FIGURE_LIVE_BLOCKS] = own->blocks;
    group->figures[FIGURE_LIVE_BYTES] = own->bytes;
    group->figures[FIGURE_RATE] = own->trend.bytes_per_second;
    enum trend_kind shown = own->trend.kind == TREND_GREW ? TREND_PLATEAU : own->trend.kind;
    /* Rank by trend, then what no pool took, and then by the tier that the group already had, which is 0 or 1. */
    group->tier = (uint8_t)(shown << 2 | group->label << 1 | group->tier);
}

bool growth_add_process(struct growth *growth, const struct process *process, struct error *error)
{
    struct groups *groups = growth->groups;
    const struct process_history *history = history_find(groups->analysis, process, error);
    CLEANUP(row_trends_deinit) struct row_trends trends = {0};
    struct routing routing = {&trends, groups->rows.count};

    if (!history)
        return false;
    row_trends_init(&trends, history);
    if (!route_counter_sets(groups, process, &routing, error))
        return false;
    while (trends.rows.count < groups->rows.count - routing.first_row)
        VECTOR_ADD(&trends.rows);
    imports_flag_one_offs(&trends, groups->analysis);
    row_trends_judge(&trends);
    VECTOR_EACH (row, &trends.rows)
        add_row(growth, row, history);
    growth->history = history;
    growth->counter_sets.count = 0;
    for (size_t number = 0; number < history->keys.count; number++) {
        struct tracked_counter_set *counter_set = VECTOR_ADD(&growth->counter_sets);

        *counter_set = trends.counter_sets[number];
        counter_set->row += counter_set->row ? (uint32_t)routing.first_row : 0;
    }
    return true;
}

const struct tracked_counter_set *growth_find_counter_set(const struct growth *growth, uint32_t number)
{
    uint32_t found = history_find_counter_set(growth->history, number);

    return found ? &growth->counter_sets.items[found - 1] : NULL;
}

bool growth_add_all(struct growth *growth, struct error *error)
{
    struct analysis *analysis = growth->groups->analysis;

    VECTOR_EACH (process, &analysis->recording->processes)
        if (filter_has_process(&analysis->filter, process) && !growth_add_process(growth, process, error))
            return false;
    return true;
}

void growth_deinit(struct growth *growth)
{
    VECTOR_EACH (row, &growth->rows)
        free(row->series);
    VECTOR_FREE(&growth->rows);
    VECTOR_FREE(&growth->counter_sets);
}
