#include "store/tables/dropped_events.h"

#include "base/units.h"
#include "store/format/database.h"

bool dropped_events_load(struct dropped_events *dropped, struct recording *recording, uint32_t process_id,
                         struct error *error)
{
    int64_t values[3] = {0};
    bool read = select_numbers(recording, "SELECT events, last_ms, lost_live FROM main.dropped WHERE process_id = ?",
                               process_id, values, error);

    *dropped = (struct dropped_events){(uint64_t)values[0], values[1], values[2]};
    return read;
}

char *dropped_events_describe(sqlite3 *database, bool only_live)
{
    struct recording recording = {.path = "", .database = database};
    struct error ignored;
    int64_t values[3] = {0};

    select_numbers(&recording, "SELECT count(*), max(last_ms), max(lost_live) FROM main.dropped", 0, values, &ignored);
    bool lost_live = values[2];
    if (!values[0] || (only_live && !lost_live))
        return NULL;
    return text_format("the events up to %s were dropped to keep the file under --max-size, so %s; reports without a "
                       "window are still exact",
                       duration_format(values[1]).text,
                       lost_live ? "the blocks allocated by then are missing here, even those that stayed live"
                                 : "the blocks that had been freed by then are missing here");
}

void recording_add_warning(struct recording *recording, const char *message)
{
    const char *kept = interner_text(&recording->texts, interner_add_text(&recording->texts, message));

    VECTOR_EACH (warning, &recording->warnings)
        if (warning->message == kept)
            return;
    *VECTOR_ADD(&recording->warnings) = (struct warning_row){.message = kept};
    if (recording->on_warning)
        recording->on_warning(recording->warning_context, kept);
}

void dropped_warn(struct recording *recording, const char *message)
{
    recording_add_warning(recording, message);
    recording->complete = false;
}

bool dropped_events_warn(struct recording *recording, uint32_t process_id, int64_t from_ms, struct error *error)
{
    struct dropped_events dropped;

    if (!dropped_events_load(&dropped, recording, process_id, error))
        return false;
    AUTO_FREE char *message =
        dropped_events_affect(dropped, from_ms) ? dropped_events_describe(recording->database, false) : NULL;
    if (message)
        dropped_warn(recording, message);
    return true;
}
