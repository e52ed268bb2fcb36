#include "analysis/growth/imports.h"

/* One import of a large package allocates through ever new stacks, each for a moment. A loop of imports allocates
 * through the same stacks from start to end. So a line goes on importing only if it grew over many readings, and most
 * of its gain came from counter sets that were called often and gained for over half of that time. */
enum { LEAST_CALLS = 64, LEAST_READINGS = 32 };
static const double least_lasting_share = 0.75;

/* Returns, for each line, the gain of its counter sets that lasted so. The caller frees the result. */
static uint64_t *add_up_lasting_gains(const struct row_trends *lines)
{
    uint64_t *gains = memory_allocate(lines->rows.count + 1, sizeof *gains);

    for (size_t number = 0; number < lines->history->keys.count; number++) {
        const struct tracked_counter_set *counter_set = &lines->counter_sets[number];

        if (counter_set->row && lines->history->allocs.items[number] >= LEAST_CALLS &&
            trend_lasts_through(&lines->rows.items[counter_set->row - 1].trend, counter_set->rise))
            gains[counter_set->row - 1] += counter_set_gain(counter_set);
    }
    return gains;
}

static bool goes_on_importing(const struct row_trend *line, uint64_t lasting_gain)
{
    return line->trend.kind == TREND_GROWING && line->history.readings.count >= LEAST_READINGS &&
           (double)lasting_gain >= least_lasting_share * (double)line->gained;
}

void imports_flag_one_offs(struct row_trends *trends, struct analysis *analysis)
{
    const struct process_history *history = trends->history;
    CLEANUP(row_trends_deinit) struct row_trends lines;
    CLEANUP(map_deinit) struct map row_by_site = {0};

    row_trends_init(&lines, history);
    for (size_t number = 0; number < history->keys.count; number++) {
        if (!history->is_import.items[number])
            continue;
        uint32_t site_id =
            attribution_find_user_line(analysis->attribution, history->keys.items[number].stack_id).site_id;
        VECTOR_FOR_KEY(&lines.rows, &row_by_site, site_id)->history.is_import = true;
        lines.counter_sets[number].row = map_get(&row_by_site, site_id);
    }
    row_trends_judge(&lines);
    AUTO_FREE uint64_t *lasting_gains = add_up_lasting_gains(&lines);
    for (size_t number = 0; number < history->keys.count; number++) {
        uint32_t line = lines.counter_sets[number].row;
        struct tracked_counter_set *counter_set = &trends->counter_sets[number];

        counter_set->is_one_off = line && !goes_on_importing(&lines.rows.items[line - 1], lasting_gains[line - 1]);
        if (line && counter_set->row && !counter_set->is_one_off)
            trends->rows.items[counter_set->row - 1].history.is_import = true;
    }
}
