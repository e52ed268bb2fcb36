#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "store/applier.h"
#include "store/file.h"

enum { FILE_MODE = 0666, CLOSE_ATTEMPTS = 100, CLOSE_PAUSE_MS = 20, LOCK_ATTEMPTS = 20, LOCK_PAUSE_MS = 5 };

struct writer {
    char *path;
    int lock; /* holds the flock; closed after the connection (see file.h) */
    sqlite3 *database;
    struct applier applier;
};

/* After a failed commit, only the log's file still knows. */
static int find_cause(sqlite3 *database)
{
    int cause = sqlite3_system_errno(database);
    sqlite3_file *log = NULL;

    if (!cause && sqlite3_file_control(database, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log) == SQLITE_OK && log &&
        log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static bool report_failure(const struct writer *writer, struct error *error)
{
    int code = sqlite3_errcode(writer->database);
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? find_cause(writer->database) : 0;
    const char *remedy = "choose another place with -o";

    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
        remedy = "free some space or choose another place with -o";
    else if (code == SQLITE_NOMEM || cause == EFBIG || cause == EMFILE)
        remedy = "raise memtrackd's limit with ulimit";
    return error_set(error, "cannot write %s: %s; %s", writer->path,
                     cause ? strerror(cause) : sqlite3_errmsg(writer->database), remedy);
}

static bool execute(struct writer *writer, const char *sql, struct error *error)
{
    return sqlite3_exec(writer->database, sql, NULL, NULL, NULL) == SQLITE_OK || report_failure(writer, error);
}

static void remove_companions(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};

    for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
        AUTO_FREE char *companion = text_format("%s%s", path, suffixes[index]);

        unlink(companion);
    }
}

void writer_remove_file(const char *path)
{
    unlink(path);
    remove_companions(path);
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

static bool create_file(struct writer *writer, struct error *error)
{
    writer->lock = open(writer->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (writer->lock < 0 && errno == EEXIST)
        return error_set(error, "%s already exists; choose another file with -o, or replace it with --force",
                         writer->path);
    if (writer->lock < 0)
        return error_set(error, "cannot create %s: %s; choose another place with -o", writer->path, strerror(errno));
    remove_companions(writer->path); /* an old log would be replayed into the new file */
    return take_lock(writer->lock, writer->path, error);
}

/* The schema goes into the main file, not the log, so that a copy made without the log still opens. */
static bool create_schema(struct writer *writer, struct error *error)
{
    AUTO_FREE char *opening = text_format("PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
                                          "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY; BEGIN;"
                                          "PRAGMA application_id = %d; PRAGMA user_version = %d",
                                          STORE_APPLICATION_ID, STORE_FORMAT);

    if (!execute(writer, opening, error))
        return false;
    for (const char *const *table = schema_tables; *table; table++)
        if (!execute(writer, *table, error))
            return false;
    return execute(writer, "COMMIT", error);
}

static bool prepare_to_write(struct writer *writer, struct error *error)
{
    writer->applier.database = writer->database;
    return execute(writer,
                   "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                   "PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 128",
                   error);
}

struct writer *writer_create(const char *path, bool replace, struct error *error)
{
    struct writer *writer = memory_allocate(1, sizeof *writer);

    writer->path = text_copy(path);
    writer->lock = -1;
    if ((!replace || remove_existing(path, error)) && create_file(writer, error) &&
        (writer->database = file_connect(path, SQLITE_OPEN_READWRITE, error)) && create_schema(writer, error) &&
        prepare_to_write(writer, error))
        return writer;
    bool created = writer->lock >= 0;
    writer_close(writer);
    if (created)
        writer_remove_file(path);
    return NULL;
}

struct writer *writer_reopen(const char *path, struct precedent *precedent, struct error *error)
{
    struct writer *writer = memory_allocate(1, sizeof *writer);
    bool being_written = false;

    writer->path = text_copy(path);
    writer->lock = -1;
    if (file_inspect(path, &being_written, error) &&
        ((writer->lock = open(path, O_RDWR | O_CLOEXEC)) >= 0 ||
         error_set(error, "cannot add to %s: %s; choose another file with -o", path, strerror(errno))) &&
        take_lock(writer->lock, path, error) && (writer->database = file_connect(path, SQLITE_OPEN_READWRITE, error)) &&
        precedent_load(precedent, writer->database, error) && prepare_to_write(writer, error) &&
        (precedent->finished || execute(writer, schema_after_crash, error)))
        return writer;
    writer_close(writer);
    return NULL;
}

bool writer_apply(struct writer *writer, const struct batch *batch, struct error *error)
{
    if (batch->bytes.count && sqlite3_get_autocommit(writer->database) && !execute(writer, "BEGIN", error))
        return false;
    return applier_apply(&writer->applier, batch) == SQLITE_OK || report_failure(writer, error);
}

bool writer_commit(struct writer *writer, struct error *error)
{
    /* By the wall clock, which unlike the recording's own goes on while the machine is suspended. */
    static const char stamp_and_commit[] =
        "REPLACE INTO recording VALUES('committed_unix_ms', strftime('%s', 'now') * 1000); COMMIT";

    return sqlite3_get_autocommit(writer->database) || execute(writer, stamp_and_commit, error);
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

void writer_close(struct writer *writer)
{
    applier_deinit(&writer->applier);
    if (writer->applier.database)
        leave_wal_mode(writer->database);
    sqlite3_close(writer->database);
    cleanup_close(&writer->lock);
    free(writer->path);
    free(writer);
}
