#include "store/cap/size_cap.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/units.h"
#include "store/format/database.h"
#include "store/format/file.h"

enum {
    LARGE_PAGE = 16384,
    STEPS_PER_CAP = 16,
    FILE_STEPS = 12, /* three more are for the log, and the last is kept for the end, in case a reader blocks that */
    LONGEST_STEP = 16 << 20,
    CHECKPOINT_BYTES = 2 << 20,
    INDEX_BYTES = 32 << 10, /* of the -shm file; what it grows by is less than the cache's overhead for each page */
    READER_TIMEOUT_MS = 100,
    BYTES_PER_POINT = 16 << 10,
    MOST_POINTS = 4096,
    FEWEST_POINTS = 32,
};

uint64_t size_cap_step(uint64_t bytes)
{
    return MIN(bytes / STEPS_PER_CAP, LONGEST_STEP);
}

static uint64_t file_limit(const struct cap *cap)
{
    return cap->bytes / STEPS_PER_CAP * FILE_STEPS;
}

static uint64_t total_limit(const struct cap *cap)
{
    return cap->bytes - cap->bytes / STEPS_PER_CAP - INDEX_BYTES;
}

static uint64_t size_on_disk(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static uint64_t read_number(struct cap *cap, const char *sql)
{
    struct error ignored; /* the commit will fail too */
    int64_t value = 0;

    select_numbers(&cap->file, sql, 0, &value, &ignored);
    return (uint64_t)value;
}

int64_t cap_read_duration(struct cap *cap)
{
    return (int64_t)read_number(cap, "SELECT value FROM recording WHERE key = 'duration_ms'");
}

static struct demand measure_file(struct cap *cap)
{
    uint64_t page_size = read_number(cap, "PRAGMA page_size");
    uint64_t pages = read_number(cap, "PRAGMA page_count");

    return (struct demand){pages * page_size, (pages - read_number(cap, "PRAGMA freelist_count")) * page_size, 0};
}

static bool execute(struct cap *cap, const char *sql, struct error *error)
{
    return file_execute(cap->file.database, cap->file.path, sql, error);
}

bool cap_init(struct cap *cap, uint64_t bytes, const char *path, struct applier *applier, struct error *error)
{
    *cap = (struct cap){
        .bytes = bytes,
        .file = {.path = path, .database = applier->database},
        .applier = applier,
        .log_path = text_format("%s-wal", sqlite3_db_filename(applier->database, "main")),
        .points = (int64_t)MIN(bytes / BYTES_PER_POINT, MOST_POINTS),
    };
    uint64_t size = measure_file(cap).file;
    AUTO_FREE char *settings =
        text_format("PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = %" PRIu64 ";"
                    "PRAGMA wal_autocheckpoint = %" PRIu64,
                    size_cap_step(bytes),
                    MIN(size_cap_step(bytes), CHECKPOINT_BYTES) / MAX(read_number(cap, "PRAGMA page_size"), 1));

    if (size > file_limit(cap))
        return error_set(error, "%s already has %s, too much for a --max-size of %s; give at least %" PRIu64 "M", path,
                         size_format(size).text, size_format(bytes).text,
                         size / FILE_STEPS * STEPS_PER_CAP / SIZE_CAP_LEAST_BYTES + 1);
    return execute(cap, settings, error);
}

void cap_deinit(struct cap *cap)
{
    free(cap->log_path);
}

/* The cache's figure for a page is above the log's. A commit adds the file's first page. */
static uint64_t measure_cache(const struct cap *cap)
{
    int bytes = 0;
    int unused = 0;

    sqlite3_db_status(cap->file.database, SQLITE_DBSTATUS_CACHE_USED, &bytes, &unused, false);
    return (uint64_t)(unsigned)bytes + LARGE_PAGE;
}

/* A reader may keep the log from starting over, so the transaction is taken to go at its end. */
static bool log_admits(struct cap *cap, struct demand *demand)
{
    uint64_t taken = MAX(demand->file, size_on_disk(cap->file.path)) + size_on_disk(cap->log_path);

    /* Once the clean pages are let go, the cache holds just what is to be written. */
    if (taken + (demand->log = measure_cache(cap)) > total_limit(cap)) {
        sqlite3_db_release_memory(cap->file.database);
        demand->log = measure_cache(cap);
    }
    cap->was_exceeded |= cap->ignores_log && taken + demand->log + INDEX_BYTES > cap->bytes;
    return cap->ignores_log || taken + demand->log <= total_limit(cap);
}

bool cap_admits(struct cap *cap, struct demand *demand)
{
    *demand = measure_file(cap);
    if (demand->file <= file_limit(cap))
        return log_admits(cap, demand);
    sqlite3_db_release_memory(cap->file.database);
    demand->log = measure_cache(cap);
    return false;
}

bool cap_empty_log(struct cap *cap, int timeout_ms)
{
    sqlite3_busy_timeout(cap->file.database, timeout_ms);
    int result = sqlite3_wal_checkpoint_v2(cap->file.database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(cap->file.database, FILE_BUSY_TIMEOUT_MS);
    return result == SQLITE_OK;
}

enum chore { DROP_EVENTS, DROP_EVENTS_AND_BLOCKS, DROP_SURVIVORS, COARSEN, SHRINK };

static bool carry_out(struct cap *cap, enum chore chore, uint32_t process_id, struct error *error)
{
    struct pruning pruning = {&cap->file, cap->applier};

    if (chore == DROP_EVENTS || chore == DROP_EVENTS_AND_BLOCKS)
        return pruning_drop_events(pruning, size_cap_step(cap->bytes), chore == DROP_EVENTS, error);
    if (chore == DROP_SURVIVORS)
        return pruning_drop_survivors(pruning, error);
    if (chore == COARSEN)
        return pruning_coarsen(pruning, process_id, cap->points, error);
    AUTO_FREE char *shrink =
        text_format("PRAGMA incremental_vacuum(%" PRIu64 ")", size_cap_step(cap->bytes) / LARGE_PAGE);
    return execute(cap, shrink, error);
}

/* Each chore is a transaction, which needs room in the log like any other. ROOM_NONE means that it changed nothing. */
static enum room do_chore(struct cap *cap, enum chore chore, uint32_t process_id, struct error *error)
{
    for (;;) {
        int changes = sqlite3_total_changes(cap->file.database);
        uint64_t size = measure_file(cap).file;

        if (!execute(cap, "BEGIN", error) || !carry_out(cap, chore, process_id, error))
            return ROOM_FAILED;
        struct demand demand = measure_file(cap);
        bool has_changed = changes != sqlite3_total_changes(cap->file.database) || demand.file != size;
        bool commits = has_changed && log_admits(cap, &demand);
        if (!execute(cap, commits ? "COMMIT" : "ROLLBACK", error))
            return ROOM_FAILED;
        if (commits)
            return ROOM_MADE;
        if (!has_changed || !size_on_disk(cap->log_path))
            return ROOM_NONE;
        if (!cap_empty_log(cap, READER_TIMEOUT_MS))
            return ROOM_BLOCKED;
    }
}

enum room cap_coarsen(struct cap *cap, uint32_t process_id, struct error *error)
{
    return do_chore(cap, COARSEN, process_id, error);
}

static enum room coarsen_further(struct cap *cap, struct error *error)
{
    int64_t last_id = 0;

    if (cap->points == FEWEST_POINTS)
        return ROOM_NONE;
    cap->points = MAX(cap->points / 2, FEWEST_POINTS);
    if (!select_numbers(&cap->file, "SELECT max(id) FROM processes", 0, &last_id, error))
        return ROOM_FAILED;
    for (uint32_t id = 1; id <= last_id; id++) {
        enum room room = cap_coarsen(cap, id, error);

        if (room == ROOM_BLOCKED || room == ROOM_FAILED)
            return room;
    }
    return ROOM_MADE;
}

/* What is missed least goes first. Events take their live blocks with them only if those cannot be rewritten. */
static enum room drop_something(struct cap *cap, struct error *error)
{
    enum room room = do_chore(cap, DROP_EVENTS, 0, error);

    room = room == ROOM_NONE ? do_chore(cap, DROP_EVENTS_AND_BLOCKS, 0, error) : room;
    room = room == ROOM_NONE ? coarsen_further(cap, error) : room;
    return room == ROOM_NONE ? do_chore(cap, DROP_SURVIVORS, 0, error) : room;
}

enum room cap_make_room(struct cap *cap, struct demand demand, struct error *error)
{
    uint64_t limit =
        cap->ignores_log ? file_limit(cap) : MIN(file_limit(cap), total_limit(cap) - MIN(demand.log, total_limit(cap)));
    struct demand now = measure_file(cap);
    uint64_t growth = demand.used - MIN(now.used, demand.used);
    bool has_helped = false;

    if (demand.file <= limit)
        return cap_empty_log(cap, READER_TIMEOUT_MS) ? ROOM_MADE : ROOM_BLOCKED;
    for (; !has_helped || now.file > limit || now.used + growth > limit; now = measure_file(cap)) {
        bool shrinks = now.file > limit && now.used + growth <= limit;
        enum room room = shrinks ? do_chore(cap, SHRINK, 0, error) : drop_something(cap, error);

        if (room != ROOM_MADE)
            return room == ROOM_NONE && has_helped ? ROOM_MADE : room;
        has_helped = true;
    }
    /* Or the transaction might be applied once more only to find the log in its way. */
    if (now.file + growth + size_on_disk(cap->log_path) + demand.log > total_limit(cap))
        cap_empty_log(cap, 0);
    return ROOM_MADE;
}
