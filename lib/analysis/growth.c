#include "analysis/growth.h"

#include <sys/param.h>

#include "analysis/periods.h"
#include "analysis/replayed.h"
#include "store/dropped.h"
#include "store/events.h"
#include "store/levels.h"

enum { NOISE_BYTES = 1024, LEAST_CACHED_BLOCKS = 4, SAMPLING_DEVIATIONS = 3 };

struct replay {
    struct growth *growth;
    struct span span;
    bool entered;
    struct replayed live;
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

/* The changes wrap around, so that a release is a negated amount. */
static void change(struct replay *replay, uint32_t number, int64_t ms, uint64_t blocks, uint64_t bytes)
{
    struct tally_growth *tally = &replay->growth->tallies.items[number];
    struct group_growth *row = &replay->growth->rows.items[tally->row - 1];

    if (replay->entered)
        extend_series(row, trend_point_at(replay->span, ms));
    tally->blocks += blocks;
    tally->bytes += bytes;
    row->blocks += blocks;
    row->bytes += bytes;
    if (!replay->entered) {
        tally->first_bytes = tally->bytes;
        return;
    }
    row->series->floors[row->point] = MIN(row->series->floors[row->point], row->bytes);
    row->late_allocs |= (int64_t)blocks > 0 && row->point >= TREND_POINTS / 2;
}

static void apply(struct replay *replay, const struct event *event)
{
    struct replayed_block *block = NULL;

    replay->entered |= event->ms >= replay->span.start_ms;
    if (event->kind == EVENT_ALLOCATE && replay->growth->tallies.items[event->tally].row) {
        *replayed_add(&replay->live, event->block) = (struct replayed_block){event->size, event->ms, event->tally};
        change(replay, event->tally, event->ms, event->weight, event->size);
    } else if (event->kind == EVENT_TRIM && (block = replayed_find(&replay->live, event->block))) {
        block->size -= event->size;
        change(replay, block->tally, event->ms, 0, -event->size);
    } else if (event->kind == EVENT_FREE && (block = replayed_find(&replay->live, event->block))) {
        change(replay, block->tally, event->ms, -event->weight, -block->size);
        replayed_remove(&replay->live, event->block, block);
    }
}

static bool replay_events(struct growth *growth, const struct process *process, struct span span, struct error *error)
{
    struct recording *recording = growth->groups->analysis->recording;
    CLEANUP(cleanup_event_reader) struct event_reader *events = event_reader_create(recording, process, 0, 0, error);
    struct replay replay = {.growth = growth, .span = span};
    enum read_result result = READ_FAILED;
    struct event event;
    bool is_sound = true;

    for (int64_t ms = 0;
         events && (result = event_reader_next(events, &event, error)) == READ_ITEM && event.ms < span.end_ms;
         ms = event.ms) {
        if (!(is_sound = event.ms >= ms && (event.kind != EVENT_ALLOCATE || event.tally < growth->tallies.count)))
            break;
        apply(&replay, &event);
    }
    replayed_deinit(&replay.live);
    return is_sound ? result != READ_FAILED : recording_report_damage(recording, error);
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
