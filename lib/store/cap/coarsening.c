/* Thins out what is sampled over time. The latest samples stay as they are, since they are needed to tell a process's
 * shutdown from its steady state. Older ones are merged by intervals of equal length. */
#include "store/batch_encoding.h"
#include "store/cap/pruning.h"
#include "store/tables/usage_levels.h"

/* A table is left alone until it has this many times the samples that are wanted. */
enum { SLACK = 4 };

enum { EXTENT_SAMPLES, EXTENT_MS, EXTENT_VALUES };

static const struct {
    const char *table;
    enum statement first; /* the range of statements that thin it out, with the tables that follow its samples */
    enum statement last;
} sampled[] = {
    {"timeline", RAISE_TIMELINE_PEAKS, THIN_TIMELINE},
    {"memory", THIN_MEMORY, THIN_PINS},
    {"jemalloc", THIN_JEMALLOC, THIN_JEMALLOC},
};

/* The length of an interval is a power of two, so that samples which were merged once stay in one interval. */
static int64_t choose_width(int64_t extent_ms, int64_t points)
{
    int64_t width_ms = 1;

    while (width_ms < extent_ms / points)
        width_ms *= 2;
    return width_ms;
}

static bool thin_table(const struct database *database, size_t index, uint32_t process_id, int64_t points,
                       struct batch *changes, struct error *error)
{
    AUTO_FREE char *measure =
        text_format("SELECT count(*), max(ms) - min(ms) FROM %s WHERE process_id = ?", sampled[index].table);
    AUTO_FREE char *find_latest = text_format("SELECT ms FROM %s WHERE process_id = ? ORDER BY ms DESC LIMIT %lld, 1",
                                              sampled[index].table, (long long)points);
    int64_t extent[EXTENT_VALUES] = {0};
    int64_t latest_ms = 0;

    if (!database_select_numbers(database, measure, process_id, extent, error))
        return false;
    if (extent[EXTENT_SAMPLES] <= points * SLACK)
        return true;
    if (!database_select_numbers(database, find_latest, process_id, &latest_ms, error))
        return false;
    for (enum statement statement = sampled[index].first; statement <= sampled[index].last; statement++)
        PUT(changes, statement, NUMBER(process_id), NUMBER(latest_ms), NUMBER(choose_width(extent[EXTENT_MS], points)));
    return true;
}

bool pruning_coarsen(struct batch_executor *executor, uint32_t process_id, int64_t points, struct error *error)
{
    static const char measure[] = "SELECT count(*), max(started_ms) - min(started_ms) FROM levels WHERE process_id = ?";
    const struct database *database = &executor->database;
    CLEANUP(batch_deinit) struct batch changes = {0};
    int64_t extent[EXTENT_VALUES] = {0};

    for (size_t index = 0; index < ARRAY_LENGTH(sampled); index++)
        if (!thin_table(database, index, process_id, points, &changes, error))
            return false;
    /* Verdicts on growth rest on the usage levels, so those ignore `points`: they are as fine in a small file. */
    if (!database_select_numbers(database, measure, process_id, extent, error))
        return false;
    if (extent[EXTENT_SAMPLES] > 2 * PERIODS_PER_LIFE &&
        !usage_levels_coarsen(database, process_id, extent[EXTENT_MS] / PERIODS_PER_LIFE + 1, &changes, error))
        return false;
    return batch_executor_run(executor, &changes, error);
}
