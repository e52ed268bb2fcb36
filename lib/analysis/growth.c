#include "analysis/growth.h"

#include <sys/param.h>

#include "analysis/periods.h"
#include "store/dropped.h"
#include "store/levels.h"

enum { NOISE_BYTES = 1024, LEAST_CACHED_BLOCKS = 4, SAMPLING_DEVIATIONS = 3 };

struct replay {
    struct growth *growth;
    struct span span;
};

static void route(struct adding *adding, const struct tally *tally, uint32_t number, void *context)
{
    struct growth *growth = context;
    const struct group *row = groups_place(adding, tally, tally->key.pool != 0);

    (void)number;
    *VECTOR_ADD(&growth->tallies) = (struct tally_growth){.row = row ? row->id + 1 : 0};
}

static void extend_series(struct group_growth *row, size_t point)
{
    if (!row->series) {
        row->series = memory_allocate(1, sizeof *row->series);
        row->series->floors[0] = row->bytes;
    }
    while (row->point < point)
        row->series->floors[++row->point] = row->bytes;
}

static void apply(const struct change *changes, size_t count, void *context)
{
    const struct replay *replay = context;

    for (const struct change *change = changes; change < changes + count; change++) {
        struct tally_growth *tally = &replay->growth->tallies.items[change->tally];
        bool has_entered = change->ms >= replay->span.start_ms;

        if (!tally->row)
            continue;
        struct group_growth *row = &replay->growth->rows.items[tally->row - 1];
        if (has_entered)
            extend_series(row, trend_point_at(replay->span, change->ms));
        tally->blocks += (uint64_t)change->blocks;
        tally->bytes += (uint64_t)change->bytes;
        row->blocks += (uint64_t)change->blocks;
        row->bytes += (uint64_t)change->bytes;
        if (!has_entered) {
            tally->first_blocks = tally->blocks;
            tally->first_bytes = tally->bytes;
            continue;
        }
        row->series->floors[row->point] = MIN(row->series->floors[row->point], row->bytes);
        row->late_allocs |= change->blocks > 0 && row->point >= TREND_POINTS / 2;
    }
}

static bool replay_events(struct growth *growth, const struct process *process, struct span span, struct error *error)
{
    struct analysis *analysis = growth->groups->analysis;

    return changes_visit(&analysis->changes, analysis->recording, process, span.end_ms, apply,
                         &(struct replay){growth, span}, error);
}

/* An estimate's variance is about its bytes times the bytes between samples. Powers of two are near enough. */
static uint64_t sampling_error(uint64_t bytes, uint64_t sample_bytes)
{
    return sample_bytes ? (uint64_t)SAMPLING_DEVIATIONS << (size_class_of(bytes) + size_class_of(sample_bytes)) / 2 : 0;
}

/* A cache that was full from the first point on still shows by its turnover. */
static void judge(struct group_growth *growth, struct group *row, uint64_t sample_bytes)
{
    uint64_t doubt = MAX(growth->doubt, sampling_error(growth->bytes, sample_bytes));

    growth->course = (struct course){TREND_FLAT, 0};
    if (growth->series) {
        extend_series(growth, TREND_POINTS - 1);
        growth->course = trend_judge(growth->series, growth->span, MAX(NOISE_BYTES, doubt));
        if (growth->course.trend == TREND_FLAT && growth->late_allocs && growth->blocks >= LEAST_CACHED_BLOCKS &&
            growth->series->floors[TREND_POINTS / 2] >= MAX(growth->bytes / 2, NOISE_BYTES))
            growth->course.trend = TREND_PLATEAU;
    }
    row->figures[FIGURE_LIVE_BLOCKS] = growth->blocks;
    row->figures[FIGURE_LIVE_BYTES] = growth->bytes;
    row->figures[FIGURE_RATE] = growth->course.bytes_per_second;
    row->tier = (uint8_t)(growth->course.trend << 2 | row->label << 1 | row->tier);
}

/* Only a window is worth a replay, since it may be shorter than a period of the levels. */
static bool choose_span(struct span *span, bool *replays, struct analysis *analysis, const struct process *process,
                        struct error *error)
{
    struct dropped dropped;

    if (!steady_find(span, analysis->recording, process, &analysis->filter, error) ||
        !dropped_load(&dropped, analysis->recording, process->row.id, error))
        return false;
    *replays = analysis->filter.windowed && !dropped_affects(dropped, span->start_ms);
    if (analysis->filter.windowed && !*replays)
        dropped_note(analysis->recording,
                     "the events of this window were dropped to keep the file under --max-size, so "
                     "growth is judged from coarser levels, and its ends are moved to theirs");
    return *replays || levels_align(analysis->recording, process->row.id, &span->start_ms, &span->end_ms, error);
}

bool growth_add_process(struct growth *growth, const struct process *process, struct error *error)
{
    struct groups *groups = growth->groups;
    struct analysis *analysis = groups->analysis;
    struct filter filter = analysis->filter;
    size_t first = groups->rows.count;
    struct span span;
    bool replays = false;

    groups->question.about = ALL_BLOCKS;
    groups->question.processes_apart = true;
    growth->tallies.count = 0;
    if (!choose_span(&span, &replays, analysis, process, error))
        return false;
    /* The window is the span, and older blocks count in it too. The heaviest stack is the one that held most. */
    enum figure weight = groups->question.weight;
    groups->question.weight = FIGURE_PEAK_BYTES;
    analysis->filter.windowed = false;
    bool routed = groups_route_process(groups, process, route, growth, error);
    analysis->filter = filter;
    groups->question.weight = weight;
    while (growth->rows.count < groups->rows.count)
        VECTOR_ADD(&growth->rows)->span = span;
    if (!routed ||
        !(replays ? replay_events(growth, process, span, error) : periods_follow(growth, process, span, first, error)))
        return false;
    VECTOR_EACH (tally, &growth->tallies)
        if (tally->row && tally->bytes > tally->first_bytes)
            growth->rows.items[tally->row - 1].gained += tally->bytes - tally->first_bytes;
    for (size_t id = first; id < groups->rows.count; id++)
        judge(&growth->rows.items[id], &groups->rows.items[id], process->row.sample_bytes);
    return true;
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
    VECTOR_FREE(&growth->tallies);
}
