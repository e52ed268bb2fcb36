#include "store/write/append_state.h"

#include "store/format/sqlite.h"
#include "store/recording.h"

static bool read_identity(sqlite3_stmt *row, void *context)
{
    return interner_add_text(context, column_text(row, 1)) == column_u32(row, 0);
}

bool append_state_load(struct append_state *append_state, sqlite3 *connection, struct error *error)
{
    static const char find_last_ids[] = "SELECT (SELECT max(id) FROM addresses), (SELECT max(id) FROM strings),"
                                        " (SELECT max(first_id + count - 1) FROM stack_pages)";
    CLEANUP(cleanup_recording) struct recording *recording = recording_borrow(connection, error);
    int64_t last_ids[3] = {0};

    if (!recording || !database_select_numbers(&recording->database, find_last_ids, 0, last_ids, error))
        return false;
    append_state->started_unix_ms = recording->started_unix_ms;
    append_state->duration_ms = recording->duration_ms;
    append_state->finished = recording->finished;
    append_state->processes = (uint32_t)recording->processes.count;
    append_state->addresses = (uint32_t)last_ids[0];
    append_state->strings = (uint32_t)last_ids[1];
    append_state->stacks = (uint32_t)last_ids[2];
    return database_select(&recording->database, "SELECT id, identity FROM binaries ORDER BY id", 0, read_identity,
                           &append_state->binaries, error);
}
