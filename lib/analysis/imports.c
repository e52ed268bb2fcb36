#include "analysis/imports.h"

#include "base/map.h"

/* One import of a large package allocates through ever new stacks, each for a moment. A loop of imports allocates
 * through the same ones from its start to its end. */
enum { LEAST_CALLS = 64, LEAST_READINGS = 32 };
static const double least_lasting_share = 0.75;

static bool goes_on(const struct row_course *row, const struct repetition *repetition)
{
    return row->course.trend == TREND_GROWING && row->history.readings.count >= LEAST_READINGS &&
           repetition->calls >= LEAST_CALLS && repetition->lasting_share >= least_lasting_share;
}

void imports_mark(struct courses *courses, struct analysis *analysis)
{
    const struct history *history = courses->history;
    CLEANUP(courses_deinit) struct courses lines;
    CLEANUP(map_deinit) struct map row_by_site = {0};

    courses_init(&lines, history);
    for (size_t number = 0; number < history->keys.count; number++) {
        if (!history->is_import[number])
            continue;
        uint32_t site_id = owners_find_user_line(analysis->owners, history->keys.items[number].stack_id).site_id;
        if (!map_get(&row_by_site, site_id)) {
            VECTOR_ADD(&lines.rows)->history.is_import = true;
            map_put(&row_by_site, site_id, (uint32_t)lines.rows.count);
        }
        lines.tallies[number].row = map_get(&row_by_site, site_id);
    }
    courses_judge(&lines);
    AUTO_FREE struct repetition *repetitions = courses_find_repetitions(&lines);
    for (size_t number = 0; number < history->keys.count; number++) {
        uint32_t line = lines.tallies[number].row;
        struct tally_course *tally = &courses->tallies[number];

        tally->is_one_off = line && !goes_on(&lines.rows.items[line - 1], &repetitions[line - 1]);
        if (line && tally->row && !tally->is_one_off)
            courses->rows.items[tally->row - 1].history.is_import = true;
    }
}
