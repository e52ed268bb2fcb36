#include "store/write/append_state.h"

#include "store/format/sqlite.h"
#include "store/recording.h"

static bool read_last_ids(sqlite3_stmt *row, void *context)
{
    struct append_state *append_state = context;

    append_state->addresses = column_u32(row, 0);
    append_state->strings = column_u32(row, 1);
    append_state->stacks = column_u32(row, 2);
    return true;
}

static bool read_identity(sqlite3_stmt *row, void *context)
{
    return interner_add_text(context, column_text(row, 1)) == column_u32(row, 0);
}

bool append_state_load(struct append_state *append_state, sqlite3 *connection, struct error *error)
{
    CLEANUP(cleanup_recording) struct recording *recording = recording_borrow(connection, error);

    if (!recording)
        return false;
    append_state->started_unix_ms = recording->started_unix_ms;
    append_state->duration_ms = recording->duration_ms;
    append_state->finished = recording->finished;
    append_state->processes = (uint32_t)recording->processes.count;
    return database_select(&recording->database,
                           "SELECT (SELECT max(id) FROM addresses), (SELECT max(id) FROM strings),"
                           " (SELECT max(first_id + count - 1) FROM stack_pages)",
                           0, read_last_ids, append_state, error) &&
           database_select(&recording->database, "SELECT id, identity FROM binaries ORDER BY id", 0, read_identity,
                           &append_state->binaries, error);
}
