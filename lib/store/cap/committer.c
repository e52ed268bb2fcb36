#include "store/cap/committer.h"

#include "base/units.h"
#include "store/cap/snapshot_pruning.h"
#include "store/format/sqlite.h"

/* The wait for a reader must stay well below the 5 s after which a traced program gives up on a silent daemon. */
enum { MAX_WAITING_BYTES = 32 << 20, READER_TIMEOUT_MS = 2000 };

static bool apply(struct committer *committer, const struct batch *batch, struct error *error)
{
    return database_begin(&committer->cap.database, error) && batch_executor_run(committer->cap.executor, batch, error);
}

bool committer_apply(struct committer *committer, const struct batch *batch, struct error *error)
{
    CLEANUP(batch_deinit) struct batch shortened = {0};

    if (snapshot_pruning_shorten(batch, size_cap_step(committer->cap.bytes), &shortened))
        batch = &shortened;
    buffer_put(&committer->open.bytes, batch->bytes.items, batch->bytes.count);
    return committer->waiting.count || apply(committer, batch, error);
}

static bool warn_of_excess(struct committer *committer, struct error *error)
{
    CLEANUP(batch_deinit) struct batch batch = {0};

    if (!committer->cap.was_exceeded || committer->has_warned_of_excess)
        return true;
    committer->has_warned_of_excess = true;
    batch_put_warning(&batch, &(struct warning_row){.message = "a reader kept the file open for so long that its log "
                                                               "passed --max-size; close readers between queries"});
    return apply(committer, &batch, error);
}

static void report_full(const struct size_cap *cap, struct error *error)
{
    int64_t duration_ms = 0;

    database_select_numbers(&cap->database, "SELECT value FROM recording WHERE key = 'duration_ms'", 0, &duration_ms,
                            error);
    error_set(error,
              "%s has reached its --max-size of %s even without its events, so recording stopped after %s; give a "
              "larger size, or use --sample",
              cap->database.path, size_format(cap->bytes).text, duration_format(duration_ms).text);
}

/* Takes out of a batch what a recording can go on without. Returns false if there is no such thing left. */
static bool lighten(struct batch *batch)
{
    return batch_drop_events(batch) || snapshot_pruning_remove(batch);
}

/* If a transaction is open, it holds the batch already. Returns ROOM_MADE once the batch is committed. */
static enum room commit_batch(struct committer *committer, struct batch *batch, struct error *error)
{
    const struct database *database = &committer->cap.database;
    enum room room = ROOM_MADE;
    struct space_needed needed;

    while (room == ROOM_MADE || (room == ROOM_NONE && lighten(batch))) {
        if ((sqlite3_get_autocommit(database->connection) && !apply(committer, batch, error)) ||
            !database_execute(database, schema_stamp_commit, error))
            return ROOM_FAILED;
        if (size_cap_admits(&committer->cap, &needed))
            return warn_of_excess(committer, error) && database_execute(database, "COMMIT", error) ? ROOM_MADE
                                                                                                   : ROOM_FAILED;
        if (!database_execute(database, "ROLLBACK", error))
            return ROOM_FAILED;
        room = size_cap_make_room(&committer->cap, needed, error);
    }
    if (room == ROOM_NONE)
        report_full(&committer->cap, error);
    return room;
}

/* Commits the waiting transactions in order, until a reader is in the way. Returns false on a failure. */
static bool commit_waiting(struct committer *committer, struct error *error)
{
    struct batch *batches = committer->waiting.items;
    enum room room = ROOM_MADE;
    size_t done = 0;

    for (; done < committer->waiting.count; done++) {
        room = commit_batch(committer, &batches[done], error);
        if (room != ROOM_MADE)
            break;
        batch_deinit(&batches[done]);
    }
    committer->waiting.count -= done;
    memmove(batches, batches + done, committer->waiting.count * sizeof *batches);
    committer->waiting_bytes = 0;
    VECTOR_EACH (batch, &committer->waiting)
        committer->waiting_bytes += batch->bytes.count;
    committer->sheds_events &= room == ROOM_BLOCKED;
    committer->cap.ignores_log = false;
    return room == ROOM_MADE || room == ROOM_BLOCKED;
}

/* Makes the waiting transactions into one, which takes less room in the log since it writes each page only once. */
static void join_waiting(struct committer *committer, bool drops_events)
{
    struct batch joined = {0};

    VECTOR_EACH (batch, &committer->waiting) {
        if (drops_events)
            batch_drop_events(batch);
        buffer_put(&joined.bytes, batch->bytes.items, batch->bytes.count);
        batch_deinit(batch);
    }
    committer->waiting.count = 0;
    *VECTOR_ADD(&committer->waiting) = joined;
    committer->waiting_bytes = joined.bytes.count;
}

bool committer_commit(struct committer *committer, bool cannot_wait, struct error *error)
{
    struct size_cap *cap = &committer->cap;
    bool was_waiting = committer->waiting.count;

    if (committer->sheds_events)
        batch_drop_events(&committer->open);
    committer->waiting_bytes += committer->open.bytes.count;
    *VECTOR_ADD(&committer->waiting) = committer->open;
    committer->open = (struct batch){0};
    if ((!was_waiting || size_cap_empty_log(cap, 0)) && !commit_waiting(committer, error))
        return false;
    while (committer->waiting.count && (cannot_wait || committer->waiting_bytes > MAX_WAITING_BYTES)) {
        if (committer->sheds_events || !size_cap_empty_log(cap, READER_TIMEOUT_MS)) {
            cap->ignores_log = cannot_wait || committer->sheds_events;
            committer->sheds_events |= committer->waiting_bytes > size_cap_step(cap->bytes);
            join_waiting(committer, committer->sheds_events);
            if (!cap->ignores_log)
                continue;
        }
        if (!commit_waiting(committer, error))
            return false;
    }
    return true;
}

void committer_deinit(struct committer *committer)
{
    VECTOR_EACH (batch, &committer->waiting)
        batch_deinit(batch);
    VECTOR_FREE(&committer->waiting);
    batch_deinit(&committer->open);
    size_cap_deinit(&committer->cap);
}
