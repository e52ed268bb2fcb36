#include "store/tables/usage_levels.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

enum { LEVEL_COUNTER_SETS, LEVEL_BLOCKS, LEVEL_BYTES, LEVEL_RISES, LEVEL_COLUMNS };

void batch_put_period(struct batch *batch, uint32_t process_id, const struct period *period)
{
    CLEANUP(buffer_deinit) struct buffer blob = {0};
    struct buffer columns[LEVEL_COLUMNS] = {0};
    uint32_t next = 0;

    VECTOR_EACH (level, &period->levels) {
        buffer_put_number(&columns[LEVEL_COUNTER_SETS], (uint64_t)(level->counter_set - next) << 1 | level->allocated);
        buffer_put_number(&columns[LEVEL_BLOCKS], level->blocks);
        buffer_put_number(&columns[LEVEL_BYTES], level->bytes);
        buffer_put_number(&columns[LEVEL_RISES], level->bytes - level->floor);
        next = level->counter_set + 1;
    }
    columns_join_and_free(&blob, columns, LEVEL_COLUMNS);
    PUT(batch, PUT_PERIOD, NUMBER(process_id), NUMBER(period->start_ms), NUMBER(period->end_ms), COLUMNS(blob));
}

struct visit {
    period_visitor *visitor;
    void *context;
    struct unpacked_columns blob;
    struct period period;
};

static bool read_period(sqlite3_stmt *row, void *context)
{
    struct visit *visit = context;
    struct period *period = &visit->period;
    struct cursor *columns = visit->blob.cursors;
    int64_t earliest_ms = period->end_ms;

    period->start_ms = column_i64(row, 0);
    period->end_ms = column_i64(row, 1);
    period->levels.count = 0;
    if (period->start_ms < earliest_ms || period->end_ms <= period->start_ms ||
        !columns_unpack(&visit->blob, column_blob(row, 2), LEVEL_COLUMNS))
        return false;
    for (uint64_t next = 0; cursor_left(&columns[LEVEL_COUNTER_SETS]); next++) {
        uint64_t step = cursor_number(&columns[LEVEL_COUNTER_SETS]);
        uint64_t bytes = cursor_number(&columns[LEVEL_BYTES]);
        uint64_t rise = cursor_number(&columns[LEVEL_RISES]);

        next += step >> 1;
        if (next >= UINT32_MAX || rise > bytes)
            return false;
        *VECTOR_ADD(&period->levels) = (struct counter_set_level){
            (uint32_t)next, step & 1, cursor_number(&columns[LEVEL_BLOCKS]), bytes, bytes - rise};
    }
    return !columns_failed(&visit->blob) && visit->visitor(period, visit->context);
}

static bool visit_periods(const struct database *database, uint32_t process_id, period_visitor *visit, void *context,
                          struct error *error)
{
    static const char sql[] =
        "SELECT started_ms, ended_ms, data FROM main.levels WHERE process_id = ? ORDER BY started_ms";
    struct visit state = {.visitor = visit, .context = context};
    bool read = database_select(database, sql, process_id, read_period, &state, error);

    columns_deinit(&state.blob);
    period_deinit(&state.period);
    return read;
}

bool usage_levels_visit(struct recording *recording, uint32_t process_id, period_visitor *visit, void *context,
                        struct error *error)
{
    return visit_periods(&recording->database, process_id, visit, context, error);
}

static bool avoid_period(sqlite3_stmt *row, void *context)
{
    struct period *span = context;
    int64_t start_ms = column_i64(row, 0);
    int64_t end_ms = column_i64(row, 1);

    if (start_ms < span->start_ms && span->start_ms < end_ms)
        span->start_ms = end_ms;
    if (start_ms < span->end_ms && span->end_ms < end_ms)
        span->end_ms = start_ms;
    return start_ms >= 0;
}

bool usage_levels_align(struct recording *recording, uint32_t process_id, int64_t *start_ms, int64_t *end_ms,
                        struct error *error)
{
    struct period span = {.start_ms = *start_ms, .end_ms = *end_ms};
    bool read =
        database_select(&recording->database, "SELECT started_ms, ended_ms FROM main.levels WHERE process_id = ?",
                        process_id, avoid_period, &span, error);

    *start_ms = MIN(span.start_ms, span.end_ms);
    *end_ms = span.end_ms;
    return read;
}

struct merging {
    struct batch *batch;
    uint32_t process_id;
    int64_t width_ms;
    int64_t latest_ms;
    struct period merged;
    size_t parts;       /* how many periods `merged` stands for */
    struct map holding; /* the counter sets that held something when `merged` began */
};

static void merge_levels(struct period *merged, const struct period *later)
{
    struct period sum = {.start_ms = merged->start_ms, .end_ms = later->end_ms};
    size_t next = 0;

    VECTOR_EACH (level, &later->levels) {
        while (next < merged->levels.count && merged->levels.items[next].counter_set < level->counter_set)
            *VECTOR_ADD(&sum.levels) = merged->levels.items[next++];
        struct counter_set_level *added = VECTOR_ADD(&sum.levels);
        *added = *level;
        if (next < merged->levels.count && merged->levels.items[next].counter_set == level->counter_set) {
            added->allocated |= merged->levels.items[next].allocated;
            added->floor = MIN(added->floor, merged->levels.items[next].floor);
            next++;
        }
    }
    while (next < merged->levels.count)
        *VECTOR_ADD(&sum.levels) = merged->levels.items[next++];
    period_deinit(merged);
    *merged = sum;
}

/* Stores the merged period, without the counter sets that held nothing both before and after it. */
static void finish_merged(struct merging *merging)
{
    struct period *merged = &merging->merged;
    size_t kept = 0;

    VECTOR_EACH (level, &merged->levels) {
        if (level->blocks || map_get(&merging->holding, level->counter_set))
            merged->levels.items[kept++] = *level;
        if (level->blocks)
            map_put(&merging->holding, level->counter_set, 1);
        else
            map_remove(&merging->holding, level->counter_set);
    }
    merged->levels.count = kept;
    if (merging->parts > 1) {
        PUT(merging->batch, CLEAR_PERIODS, NUMBER(merging->process_id), NUMBER(merged->start_ms),
            NUMBER(merged->end_ms));
        batch_put_period(merging->batch, merging->process_id, merged);
    }
    merged->levels.count = 0;
    merging->parts = 0;
}

static bool merge_period(const struct period *period, void *context)
{
    struct merging *merging = context;

    if (period->start_ms == merging->latest_ms ||
        period->start_ms / merging->width_ms != merging->merged.start_ms / merging->width_ms)
        finish_merged(merging);
    if (!merging->parts)
        merging->merged.start_ms = period->start_ms;
    merging->parts++;
    merge_levels(&merging->merged, period);
    return true;
}

bool usage_levels_coarsen(const struct database *database, uint32_t process_id, int64_t width_ms, struct batch *batch,
                          struct error *error)
{
    struct merging merging = {.batch = batch, .process_id = process_id, .width_ms = width_ms};
    bool read = database_select_numbers(database, "SELECT max(started_ms) FROM main.levels WHERE process_id = ?",
                                        process_id, &merging.latest_ms, error) &&
                visit_periods(database, process_id, merge_period, &merging, error);

    period_deinit(&merging.merged);
    map_deinit(&merging.holding);
    return read;
}
