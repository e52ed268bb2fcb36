#include "store/cap/committer.h"

#include "base/units.h"
#include "store/format/file.h"

/* A traced program gives up on a daemon that is silent for 5 s. */
enum { MAX_WAITING_BYTES = 32 << 20, READER_TIMEOUT_MS = 2000 };

static bool execute(const struct committer *committer, const char *sql, struct error *error)
{
    return file_execute(committer->cap.file.database, committer->cap.file.path, sql, error);
}

static bool apply(struct committer *committer, const struct batch *batch, struct error *error)
{
    const struct recording *file = &committer->cap.file;

    return (!sqlite3_get_autocommit(file->database) || execute(committer, "BEGIN", error)) &&
           (applier_apply(committer->cap.applier, batch) == SQLITE_OK ||
            file_report_write_failure(file->database, file->path, error));
}

bool committer_apply(struct committer *committer, const struct batch *batch, struct error *error)
{
    buffer_put(&committer->open.bytes, batch->bytes.items, batch->bytes.count);
    return committer->waiting.count || apply(committer, batch, error);
}

static bool tell_of_excess(struct committer *committer, struct error *error)
{
    CLEANUP(batch_deinit) struct batch batch = {0};

    if (!committer->cap.was_exceeded || committer->told_of_excess)
        return true;
    committer->told_of_excess = true;
    batch_put_warning(&batch, &(struct warning_row){.message = "a reader kept the file open for so long that its log "
                                                               "passed --max-size; close readers between queries"});
    return apply(committer, &batch, error);
}

/* The transaction may be open already. Returns ROOM_MADE once it is committed. */
static enum room commit_batch(struct committer *committer, struct batch *batch, struct error *error)
{
    struct cap *cap = &committer->cap;
    enum room room = ROOM_MADE;
    struct demand demand;

    while (room == ROOM_MADE || (room == ROOM_NONE && batch_drop_events(batch))) {
        if ((sqlite3_get_autocommit(cap->file.database) && !apply(committer, batch, error)) ||
            !execute(committer, schema_stamp, error))
            return ROOM_FAILED;
        if (cap_admits(cap, &demand))
            return tell_of_excess(committer, error) && execute(committer, "COMMIT", error) ? ROOM_MADE : ROOM_FAILED;
        room = execute(committer, "ROLLBACK", error) ? cap_make_room(cap, demand, error) : ROOM_FAILED;
    }
    if (room == ROOM_NONE)
        error_set(error,
                  "%s has reached its --max-size of %s even without its events, so recording stopped after %s; give a "
                  "larger size, or use --sample",
                  cap->file.path, size_format(cap->bytes).text, duration_format(cap_read_duration(cap)).text);
    return room;
}

/* Returns false on a failure. */
static bool commit_waiting(struct committer *committer, struct error *error)
{
    struct batch *batches = committer->waiting.items;
    enum room room = ROOM_MADE;
    size_t done = 0;

    while (done < committer->waiting.count && (room = commit_batch(committer, &batches[done], error)) == ROOM_MADE)
        batch_deinit(&batches[done++]);
    committer->waiting.count -= done;
    memmove(batches, batches + done, committer->waiting.count * sizeof *batches);
    committer->waiting_bytes = 0;
    VECTOR_EACH (batch, &committer->waiting)
        committer->waiting_bytes += batch->bytes.count;
    committer->sheds_events &= room == ROOM_BLOCKED;
    committer->cap.ignores_log = false;
    return room == ROOM_MADE || room == ROOM_BLOCKED;
}

/* One transaction in the place of many also writes each page only once. */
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

bool committer_commit(struct committer *committer, bool insists, struct error *error)
{
    struct cap *cap = &committer->cap;
    bool was_waiting = committer->waiting.count;

    if (committer->sheds_events)
        batch_drop_events(&committer->open);
    committer->waiting_bytes += committer->open.bytes.count;
    *VECTOR_ADD(&committer->waiting) = committer->open;
    committer->open = (struct batch){0};
    if ((!was_waiting || cap_empty_log(cap, 0)) && !commit_waiting(committer, error))
        return false;
    while (committer->waiting.count && (insists || committer->waiting_bytes > MAX_WAITING_BYTES)) {
        if (committer->sheds_events || !cap_empty_log(cap, READER_TIMEOUT_MS)) {
            cap->ignores_log = insists || committer->sheds_events;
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
    cap_deinit(&committer->cap);
}
