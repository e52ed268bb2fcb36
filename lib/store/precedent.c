#include "store/precedent.h"

#include "store/select.h"

static bool read_last_ids(sqlite3_stmt *row, void *context)
{
    struct precedent *precedent = context;

    precedent->addresses = column_id(row, 0);
    precedent->strings = column_id(row, 1);
    precedent->stacks = column_id(row, 2);
    return true;
}

static bool read_identity(sqlite3_stmt *row, void *context)
{
    return interner_add_text(context, (const char *)sqlite3_column_text(row, 1)) == column_id(row, 0);
}

bool precedent_load(struct precedent *precedent, sqlite3 *database, struct error *error)
{
    CLEANUP(cleanup_recording) struct recording *recording = recording_borrow(database, error);

    if (!recording)
        return false;
    precedent->started_unix_ms = recording->started_unix_ms;
    precedent->duration_ms = recording->duration_ms;
    precedent->finished = recording->finished;
    precedent->processes = (uint32_t)recording->processes.count;
    return select_rows(recording,
                       "SELECT (SELECT max(id) FROM addresses), (SELECT max(id) FROM strings),"
                       " (SELECT max(first_id + count - 1) FROM stack_pages)",
                       0, read_last_ids, precedent, error) &&
           select_rows(recording, "SELECT id, identity FROM binaries ORDER BY id", 0, read_identity,
                       &precedent->binaries, error);
}
