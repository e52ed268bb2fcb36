#include "store/write/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "store/cap/committer.h"
#include "store/format/file.h"
#include "store/format/sqlite.h"
#include "store/recording.h"
#include "store/write/output_file.h"

enum { CLOSE_ATTEMPTS = 100, CLOSE_PAUSE_MS = 20, LOCK_ATTEMPTS = 20, LOCK_PAUSE_MS = 5 };
/* Large SQLite pages are faster, but even an empty table takes one. So a file with a cap below this gets small ones. */
enum { LARGE_PAGES_FROM = 64 << 20 };

struct store_writer {
    char *path;
    int lock; /* holds the flock; closed after the connection (see format/file.h) */
    struct database database;
    struct batch_executor executor; /* has no database until the writer is ready to write */
    struct committer committer;     /* used only if there is a size cap */
    bool is_new;
};

void store_writer_remove_file(const char *path)
{
    unlink(path);
    output_file_remove_companions(path);
}

/* Fails only if another daemon holds the lock: a reader takes it for just a moment, and some file systems have none. */
static bool take_lock(int descriptor, const char *path, struct error *error)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return true;
        sqlite3_sleep(LOCK_PAUSE_MS);
    }
    return error_set(error, "%s is being written by another memtrackd; choose another file with -o", path);
}

static bool remove_existing(const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; choose another file with -o", path);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && !take_lock(descriptor, path, error))
        return false;
    return unlink(path) == 0 ||
           error_set(error, "cannot replace %s: %s; choose another file with -o", path, strerror(errno));
}

static bool create_file(struct store_writer *writer, struct error *error)
{
    writer->lock = open(writer->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, FILE_PRIVATE_MODE);
    if (writer->lock < 0 && errno == EEXIST)
        return output_file_report_existing(writer->path, error);
    if (writer->lock < 0)
        return error_set(error, "cannot create %s: %s; choose another place with -o", writer->path, strerror(errno));
    output_file_remove_companions(writer->path);
    return take_lock(writer->lock, writer->path, error);
}

static bool prepare_to_write(struct store_writer *writer, struct error *error)
{
    writer->executor.database = writer->database;
    return database_execute(
        &writer->database,
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
        "PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 128",
        error);
}

struct store_writer *store_writer_create(const char *path, bool replace, struct error *error)
{
    struct store_writer *writer = memory_allocate(1, sizeof *writer);

    *writer = (struct store_writer){.path = text_copy(path), .lock = -1, .is_new = true};
    /* The schema is created before WAL mode begins, so that a copy made without the log still opens. */
    if ((!replace || remove_existing(path, error)) && create_file(writer, error) &&
        database_open(&writer->database, writer->path, SQLITE_OPEN_READWRITE, error) &&
        schema_create(&writer->database, error) && prepare_to_write(writer, error))
        return writer;
    bool created = writer->lock >= 0;
    store_writer_close(writer);
    if (created)
        store_writer_remove_file(path);
    return NULL;
}

static bool open_existing(struct store_writer *writer, struct error *error)
{
    bool being_written = false;

    if (!file_inspect(writer->path, &being_written, error))
        return false;
    writer->lock = open(writer->path, O_RDWR | O_CLOEXEC);
    if (writer->lock < 0)
        return error_set(error, "cannot add to %s: %s; choose another file with -o", writer->path, strerror(errno));
    return take_lock(writer->lock, writer->path, error) &&
           database_open(&writer->database, writer->path, SQLITE_OPEN_READWRITE, error);
}

static bool read_identity(sqlite3_stmt *row, void *context)
{
    return interner_add_text(context, column_text(row, 1)) == column_u32(row, 0);
}

static bool load_append_state(struct append_state *append_state, sqlite3 *connection, struct error *error)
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

struct store_writer *store_writer_reopen(const char *path, struct append_state *append_state, struct error *error)
{
    struct store_writer *writer = memory_allocate(1, sizeof *writer);

    *writer = (struct store_writer){.path = text_copy(path), .lock = -1};
    if (open_existing(writer, error) && load_append_state(append_state, writer->database.connection, error) &&
        prepare_to_write(writer, error) && schema_create_optional_tables(&writer->database, error) &&
        (append_state->finished || database_execute(&writer->database, schema_close_abandoned, error)))
        return writer;
    store_writer_close(writer);
    return NULL;
}

bool store_writer_limit(struct store_writer *writer, uint64_t bytes, struct error *error)
{
    if (writer->is_new && bytes < LARGE_PAGES_FROM) {
        /* The size of pages can change only outside WAL mode. If a reader prevents that, they stay as they are. */
        sqlite3_exec(writer->database.connection, "PRAGMA journal_mode = MEMORY; PRAGMA page_size = 4096; VACUUM", NULL,
                     NULL, NULL);
        if (!prepare_to_write(writer, error))
            return false;
    }
    return size_cap_init(&writer->committer.cap, bytes, &writer->executor, error);
}

bool store_writer_apply(struct store_writer *writer, const struct batch *batch, struct error *error)
{
    if (!batch->bytes.count)
        return true;
    if (writer->committer.cap.bytes)
        return committer_apply(&writer->committer, batch, error);
    return database_begin(&writer->database, error) && batch_executor_run(&writer->executor, batch, error);
}

bool store_writer_commit(struct store_writer *writer, bool cannot_wait, struct error *error)
{
    if (writer->committer.cap.bytes)
        return committer_commit(&writer->committer, cannot_wait, error);
    if (sqlite3_get_autocommit(writer->database.connection))
        return true;
    return database_execute(&writer->database, schema_stamp_commit, error) &&
           database_execute(&writer->database, "COMMIT", error);
}

bool store_writer_is_behind(const struct store_writer *writer)
{
    return writer->committer.waiting.count;
}

bool store_writer_sheds_events(const struct store_writer *writer)
{
    return writer->committer.sheds_events;
}

bool store_writer_coarsen(struct store_writer *writer, uint32_t process_id, struct error *error)
{
    return !writer->committer.cap.bytes || size_cap_coarsen(&writer->committer.cap, process_id, error) != ROOM_FAILED;
}

/* A file in WAL mode cannot be read from a read-only folder. The switch fails while any reader is connected. */
static void leave_wal_mode(sqlite3 *database)
{
    sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_busy_timeout(database, 0);
    /* Going without a journal is safe: SQLite syncs a checkpoint first, and the switch then changes only the header. */
    for (int attempt = 0; attempt < CLOSE_ATTEMPTS; attempt++) {
        if (sqlite3_exec(database, "PRAGMA journal_mode = OFF", NULL, NULL, NULL) != SQLITE_BUSY)
            return;
        sqlite3_sleep(CLOSE_PAUSE_MS);
    }
    sqlite3_wal_checkpoint_v2(database, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

void store_writer_close(struct store_writer *writer)
{
    committer_deinit(&writer->committer);
    batch_executor_deinit(&writer->executor);
    if (writer->executor.database.connection)
        leave_wal_mode(writer->database.connection);
    sqlite3_close(writer->database.connection);
    cleanup_close(&writer->lock);
    free(writer->path);
    free(writer);
}
