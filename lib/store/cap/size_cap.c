#include "store/cap/size_cap.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/units.h"
#include "store/cap/pruning.h"
#include "store/cap/snapshot_pruning.h"
#include "store/format/sqlite.h"

enum {
    LARGE_PAGE = 16384,
    STEPS_PER_CAP = 16,
    FILE_STEPS = 12, /* three more are for the log, and one is kept for a last commit that a reader is in the way of */
    LONGEST_STEP = 16 << 20,
    CHECKPOINT_BYTES = 2 << 20,
    INDEX_BYTES = 32 << 10, /* the -shm file; its growth is covered by the overhead that measure_cache counts */
    READER_TIMEOUT_MS = 100,
    BYTES_PER_POINT = 16 << 10,
    MOST_POINTS = 4096,
    FEWEST_POINTS = 32,
};

uint64_t size_cap_step(uint64_t bytes)
{
    return MIN(bytes / STEPS_PER_CAP, LONGEST_STEP);
}

static uint64_t file_limit(const struct size_cap *cap)
{
    return cap->bytes / STEPS_PER_CAP * FILE_STEPS;
}

static uint64_t total_limit(const struct size_cap *cap)
{
    return cap->bytes - cap->bytes / STEPS_PER_CAP - INDEX_BYTES;
}

static uint64_t size_on_disk(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static uint64_t read_number(struct size_cap *cap, const char *sql)
{
    struct error ignored; /* the commit will fail too */
    int64_t value = 0;

    database_select_numbers(&cap->database, sql, 0, &value, &ignored);
    return (uint64_t)value;
}

static struct space_needed measure_file(struct size_cap *cap)
{
    uint64_t page_size = read_number(cap, "PRAGMA page_size");
    uint64_t pages = read_number(cap, "PRAGMA page_count");

    return (struct space_needed){pages * page_size, (pages - read_number(cap, "PRAGMA freelist_count")) * page_size, 0};
}

bool size_cap_init(struct size_cap *cap, uint64_t bytes, struct batch_executor *executor, struct error *error)
{
    *cap = (struct size_cap){
        .bytes = bytes,
        .database = executor->database,
        .executor = executor,
        .log_path = text_format("%s-wal", sqlite3_db_filename(executor->database.connection, "main")),
        .points = (int64_t)MIN(bytes / BYTES_PER_POINT, MOST_POINTS),
    };
    uint64_t size = measure_file(cap).file;
    AUTO_FREE char *settings =
        text_format("PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = %" PRIu64 ";"
                    "PRAGMA wal_autocheckpoint = %" PRIu64,
                    size_cap_step(bytes),
                    MIN(size_cap_step(bytes), CHECKPOINT_BYTES) / MAX(read_number(cap, "PRAGMA page_size"), 1));

    if (size > file_limit(cap))
        return error_set(error, "%s already has %s, too much for a --max-size of %s; give at least %" PRIu64 "M",
                         cap->database.path, size_format(size).text, size_format(bytes).text,
                         size / FILE_STEPS * STEPS_PER_CAP / SIZE_CAP_LEAST_BYTES + 1);
    return database_execute(&cap->database, settings, error);
}

void size_cap_deinit(struct size_cap *cap)
{
    free(cap->log_path);
}

/* Bounds what the open transaction adds to the log. SQLite counts more bytes for a page in its cache than the page
 * takes in the log, and a commit adds one more page, the file's first. */
static uint64_t measure_cache(const struct size_cap *cap)
{
    int bytes = 0;
    int unused = 0;

    sqlite3_db_status(cap->database.connection, SQLITE_DBSTATUS_CACHE_USED, &bytes, &unused, false);
    return (uint64_t)(unsigned)bytes + LARGE_PAGE;
}

/* A reader may keep the log from starting over, so assume that the transaction is added at the log's end. */
static bool log_admits(struct size_cap *cap, struct space_needed *needed)
{
    uint64_t taken = MAX(needed->file, size_on_disk(cap->database.path)) + size_on_disk(cap->log_path);

    needed->log = measure_cache(cap);
    if (taken + needed->log > total_limit(cap)) {
        /* Once the clean pages are released, the cache holds just what is to be written. */
        sqlite3_db_release_memory(cap->database.connection);
        needed->log = measure_cache(cap);
    }
    cap->was_exceeded |= cap->ignores_log && taken + needed->log + INDEX_BYTES > cap->bytes;
    return cap->ignores_log || taken + needed->log <= total_limit(cap);
}

bool size_cap_admits(struct size_cap *cap, struct space_needed *needed)
{
    *needed = measure_file(cap);
    if (needed->file <= file_limit(cap))
        return log_admits(cap, needed);
    sqlite3_db_release_memory(cap->database.connection);
    needed->log = measure_cache(cap);
    return false;
}

bool size_cap_empty_log(struct size_cap *cap, int timeout_ms)
{
    sqlite3_busy_timeout(cap->database.connection, timeout_ms);
    int result = sqlite3_wal_checkpoint_v2(cap->database.connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(cap->database.connection, DATABASE_BUSY_TIMEOUT_MS);
    return result == SQLITE_OK;
}

enum cleanup {
    DROP_EVENTS,
    DROP_EVENTS_AND_SURVIVORS,
    DROP_SURVIVORS,
    DROP_OLD_SNAPSHOT,
    DROP_ANY_SNAPSHOT,
    COARSEN,
    SHRINK
};

static bool apply_cleanup(struct size_cap *cap, enum cleanup cleanup, uint32_t process_id, struct error *error)
{
    if (cleanup == DROP_EVENTS || cleanup == DROP_EVENTS_AND_SURVIVORS)
        return pruning_drop_events(cap->executor, size_cap_step(cap->bytes), cleanup == DROP_EVENTS, error);
    if (cleanup == DROP_SURVIVORS)
        return pruning_drop_survivors(cap->executor, error);
    if (cleanup == DROP_OLD_SNAPSHOT || cleanup == DROP_ANY_SNAPSHOT)
        return snapshot_pruning_drop_one(&cap->database, cleanup == DROP_OLD_SNAPSHOT, error);
    if (cleanup == COARSEN)
        return pruning_coarsen(cap->executor, process_id, cap->points, error);
    AUTO_FREE char *shrink =
        text_format("PRAGMA incremental_vacuum(%" PRIu64 ")", size_cap_step(cap->bytes) / LARGE_PAGE);
    return database_execute(&cap->database, shrink, error);
}

/* A cleanup is a transaction, so it too needs room in the log. ROOM_NONE means that it changed nothing. */
static enum room run_cleanup(struct size_cap *cap, enum cleanup cleanup, uint32_t process_id, struct error *error)
{
    for (;;) {
        int changes = sqlite3_total_changes(cap->database.connection);
        uint64_t size = measure_file(cap).file;

        if (!database_execute(&cap->database, "BEGIN", error) || !apply_cleanup(cap, cleanup, process_id, error))
            return ROOM_FAILED;
        struct space_needed needed = measure_file(cap);
        bool has_changed = changes != sqlite3_total_changes(cap->database.connection) || needed.file != size;
        bool commits = has_changed && log_admits(cap, &needed);
        if (!database_execute(&cap->database, commits ? "COMMIT" : "ROLLBACK", error))
            return ROOM_FAILED;
        if (commits)
            return ROOM_MADE;
        if (!has_changed || !size_on_disk(cap->log_path))
            return ROOM_NONE;
        if (!size_cap_empty_log(cap, READER_TIMEOUT_MS))
            return ROOM_BLOCKED;
    }
}

enum room size_cap_coarsen(struct size_cap *cap, uint32_t process_id, struct error *error)
{
    return run_cleanup(cap, COARSEN, process_id, error);
}

static enum room coarsen_further(struct size_cap *cap, struct error *error)
{
    int64_t last_id = 0;

    if (cap->points == FEWEST_POINTS)
        return ROOM_NONE;
    cap->points = MAX(cap->points / 2, FEWEST_POINTS);
    if (!database_select_numbers(&cap->database, "SELECT max(id) FROM processes", 0, &last_id, error))
        return ROOM_FAILED;
    for (uint32_t id = 1; id <= last_id; id++) {
        enum room room = size_cap_coarsen(cap, id, error);

        if (room == ROOM_BLOCKED || room == ROOM_FAILED)
            return room;
    }
    return ROOM_MADE;
}

/* Drops what the user will miss least. Events take their survivors with them only if those cannot be rewritten. */
static enum room drop_something(struct size_cap *cap, struct error *error)
{
    enum room room = run_cleanup(cap, DROP_EVENTS, 0, error);

    if (room == ROOM_NONE)
        room = run_cleanup(cap, DROP_EVENTS_AND_SURVIVORS, 0, error);
    if (room == ROOM_NONE)
        room = run_cleanup(cap, DROP_OLD_SNAPSHOT, 0, error);
    if (room == ROOM_NONE)
        room = coarsen_further(cap, error);
    if (room == ROOM_NONE)
        room = run_cleanup(cap, DROP_SURVIVORS, 0, error);
    return room == ROOM_NONE ? run_cleanup(cap, DROP_ANY_SNAPSHOT, 0, error) : room;
}

enum room size_cap_make_room(struct size_cap *cap, struct space_needed needed, struct error *error)
{
    uint64_t limit =
        cap->ignores_log ? file_limit(cap) : MIN(file_limit(cap), total_limit(cap) - MIN(needed.log, total_limit(cap)));
    struct space_needed now = measure_file(cap);
    uint64_t growth = needed.used - MIN(now.used, needed.used);
    bool has_helped = false;

    if (needed.file <= limit)
        return size_cap_empty_log(cap, READER_TIMEOUT_MS) ? ROOM_MADE : ROOM_BLOCKED;
    for (; !has_helped || now.file > limit || now.used + growth > limit; now = measure_file(cap)) {
        bool shrinks = now.file > limit && now.used + growth <= limit;
        enum room room = shrinks ? run_cleanup(cap, SHRINK, 0, error) : drop_something(cap, error);

        if (room != ROOM_MADE)
            return room == ROOM_NONE && has_helped ? ROOM_MADE : room;
        has_helped = true;
    }
    /* Empty the log now. Otherwise the transaction might be applied once more, only to find the log in its way. */
    if (now.file + growth + size_on_disk(cap->log_path) + needed.log > total_limit(cap))
        size_cap_empty_log(cap, 0);
    return ROOM_MADE;
}
