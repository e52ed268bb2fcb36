#include "store/tables/dropped_events.h"

#include "base/units.h"

enum { COUNT, LAST_MS, LOST_LIVE, COLUMNS };

bool dropped_events_load(struct dropped_events *dropped, struct recording *recording, uint32_t process_id,
                         struct error *error)
{
    static const char sql[] = "SELECT events, last_ms, lost_live FROM main.dropped WHERE process_id = ?";
    int64_t values[COLUMNS] = {0};
    bool read = database_select_numbers(&recording->database, sql, process_id, values, error);

    *dropped = (struct dropped_events){(uint64_t)values[COUNT], values[LAST_MS], values[LOST_LIVE]};
    return read;
}

char *dropped_events_describe(const struct database *database, bool only_live)
{
    static const char sql[] = "SELECT count(*), max(last_ms), max(lost_live) FROM main.dropped";
    int64_t values[COLUMNS] = {0};
    struct error ignored;

    database_select_numbers(database, sql, 0, values, &ignored);
    if (!values[COUNT] || (only_live && !values[LOST_LIVE]))
        return NULL;
    return text_format("the events up to %s were dropped to keep the file under --max-size, so %s; reports without a "
                       "window are still exact",
                       duration_format(values[LAST_MS]).text,
                       values[LOST_LIVE] ? "the blocks allocated by then are missing here, even those that stayed live"
                                         : "the blocks that had been freed by then are missing here");
}

bool dropped_events_warn(struct recording *recording, uint32_t process_id, int64_t from_ms, struct error *error)
{
    struct dropped_events dropped;

    if (!dropped_events_load(&dropped, recording, process_id, error))
        return false;
    if (!dropped_events_affect(dropped, from_ms))
        return true;
    AUTO_FREE char *message = dropped_events_describe(&recording->database, false);
    if (message) {
        recording_add_warning(recording, message);
        recording->complete = false;
    }
    return true;
}
