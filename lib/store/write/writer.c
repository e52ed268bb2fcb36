#include "store/write/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "store/cap/committer.h"
#include "store/format/file.h"
#include "store/write/output_file.h"

enum { CLOSE_ATTEMPTS = 100, CLOSE_PAUSE_MS = 20, LOCK_ATTEMPTS = 20, LOCK_PAUSE_MS = 5 };
/* Large pages are faster, but an empty table takes one. */
enum { SMALL_PAGE = 4096, LARGE_PAGES_FROM = 64 << 20 };

struct store_writer {
    char *path;
    int lock; /* holds the flock; closed after the connection (see file.h) */
    sqlite3 *database;
    struct applier applier;
    struct committer committer; /* used once it has a cap */
    bool is_new;
};

static bool execute(struct store_writer *writer, const char *sql, struct error *error)
{
    return file_execute(writer->database, writer->path, sql, error);
}

void store_writer_remove_file(const char *path)
{
    unlink(path);
    destination_remove_companions(path);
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
        return destination_report_existing(writer->path, error);
    if (writer->lock < 0)
        return error_set(error, "cannot create %s: %s; choose another place with -o", writer->path, strerror(errno));
    destination_remove_companions(writer->path);
    return take_lock(writer->lock, writer->path, error);
}

/* The schema goes into the main file, not the log, so that a copy made without the log still opens. */
static bool create_schema(struct store_writer *writer, struct error *error)
{
    return destination_lay_out(writer->database) == SQLITE_OK ||
           file_report_write_failure(writer->database, writer->path, error);
}

static bool prepare_to_write(struct store_writer *writer, struct error *error)
{
    writer->applier.database = writer->database;
    return execute(writer,
                   "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                   "PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 128",
                   error);
}

struct store_writer *store_writer_create(const char *path, bool replace, struct error *error)
{
    struct store_writer *writer = memory_allocate(1, sizeof *writer);

    writer->path = text_copy(path);
    writer->lock = -1;
    writer->is_new = true;
    if ((!replace || remove_existing(path, error)) && create_file(writer, error) &&
        (writer->database = file_connect(path, SQLITE_OPEN_READWRITE, error)) && create_schema(writer, error) &&
        prepare_to_write(writer, error))
        return writer;
    bool created = writer->lock >= 0;
    store_writer_close(writer);
    if (created)
        store_writer_remove_file(path);
    return NULL;
}

struct store_writer *store_writer_reopen(const char *path, struct append_state *append_state, struct error *error)
{
    struct store_writer *writer = memory_allocate(1, sizeof *writer);
    bool being_written = false;

    writer->path = text_copy(path);
    writer->lock = -1;
    if (file_inspect(path, &being_written, error) &&
        ((writer->lock = open(path, O_RDWR | O_CLOEXEC)) >= 0 ||
         error_set(error, "cannot add to %s: %s; choose another file with -o", path, strerror(errno))) &&
        take_lock(writer->lock, path, error) && (writer->database = file_connect(path, SQLITE_OPEN_READWRITE, error)) &&
        append_state_load(append_state, writer->database, error) && prepare_to_write(writer, error) &&
        (schema_create_later_tables(writer->database) == SQLITE_OK ||
         file_report_write_failure(writer->database, path, error)) &&
        (append_state->finished || execute(writer, schema_after_crash, error)))
        return writer;
    store_writer_close(writer);
    return NULL;
}

/* The size of pages can change only outside WAL mode. If a reader prevents that, they stay as they are. */
static bool shrink_pages(struct store_writer *writer, int page_size, struct error *error)
{
    AUTO_FREE char *sql = text_format("PRAGMA journal_mode = MEMORY; PRAGMA page_size = %d; VACUUM", page_size);

    sqlite3_exec(writer->database, sql, NULL, NULL, NULL);
    return prepare_to_write(writer, error);
}

bool store_writer_limit(struct store_writer *writer, uint64_t bytes, struct error *error)
{
    return (!writer->is_new || bytes >= LARGE_PAGES_FROM || shrink_pages(writer, SMALL_PAGE, error)) &&
           cap_init(&writer->committer.cap, bytes, writer->path, &writer->applier, error);
}

bool store_writer_apply(struct store_writer *writer, const struct batch *batch, struct error *error)
{
    if (!batch->bytes.count)
        return true;
    if (writer->committer.cap.bytes)
        return committer_apply(&writer->committer, batch, error);
    return (!sqlite3_get_autocommit(writer->database) || execute(writer, "BEGIN", error)) &&
           (applier_apply(&writer->applier, batch) == SQLITE_OK ||
            file_report_write_failure(writer->database, writer->path, error));
}

static bool commit(struct store_writer *writer, bool insists, struct error *error)
{
    if (writer->committer.cap.bytes)
        return committer_commit(&writer->committer, insists, error);
    return sqlite3_get_autocommit(writer->database) ||
           (execute(writer, schema_stamp, error) && execute(writer, "COMMIT", error));
}

bool store_writer_commit(struct store_writer *writer, struct error *error)
{
    return commit(writer, false, error);
}

bool store_writer_commit_now(struct store_writer *writer, struct error *error)
{
    return commit(writer, true, error);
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
    return !writer->committer.cap.bytes || cap_coarsen(&writer->committer.cap, process_id, error) != ROOM_FAILED;
}

/* A file in WAL mode cannot be read from a read-only folder. The switch fails while any reader is connected. */
static void leave_wal_mode(sqlite3 *database)
{
    sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_busy_timeout(database, 0);
    /* The checkpoint is synced; the switch then changes one header, and needs no journal. */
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
    applier_deinit(&writer->applier);
    if (writer->applier.database)
        leave_wal_mode(writer->database);
    sqlite3_close(writer->database);
    cleanup_close(&writer->lock);
    free(writer->path);
    free(writer);
}
