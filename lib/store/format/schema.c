#include "store/format/schema.h"

#include "store/format/file.h"
#include "store/format/sqlite.h"

static const char *const required_tables[] = {
    "CREATE TABLE recording(key TEXT PRIMARY KEY, value) WITHOUT ROWID",
    "CREATE TABLE processes(id INTEGER PRIMARY KEY, pid INTEGER, parent_pid INTEGER, origin TEXT, command TEXT,"
    " started_ms INTEGER, ended_ms INTEGER, ending TEXT, exit_code INTEGER, signal INTEGER, events INTEGER,"
    " host TEXT, rank INTEGER, sample_bytes INTEGER)",
    "CREATE TABLE heaps(process_id INTEGER, pid INTEGER, number INTEGER, heap TEXT, allocs INTEGER, frees INTEGER,"
    " bytes INTEGER, live_blocks INTEGER, live_bytes INTEGER, earlier_frees INTEGER, peak_blocks INTEGER,"
    " peak_bytes INTEGER, peak_ms INTEGER, peak_epoch INTEGER, kind TEXT, reserved_bytes INTEGER,"
    " peak_reserved_bytes INTEGER, PRIMARY KEY(process_id, number)) WITHOUT ROWID",
    "CREATE TABLE threads(process_id INTEGER, pid INTEGER, number INTEGER, tid INTEGER, name TEXT,"
    " started_ms INTEGER, ended_ms INTEGER, PRIMARY KEY(process_id, number)) WITHOUT ROWID",
    "CREATE TABLE binaries(id INTEGER PRIMARY KEY, name TEXT, path TEXT, build_id TEXT, identity TEXT)",
    "CREATE TABLE modules(process_id INTEGER, pid INTEGER, number INTEGER, binary_id INTEGER, name TEXT, path TEXT,"
    " start_address INTEGER, end_address INTEGER, loaded_ms INTEGER, unloaded_ms INTEGER, stack_id INTEGER,"
    " PRIMARY KEY(process_id, number)) WITHOUT ROWID",
    "CREATE TABLE warnings(process_id INTEGER, pid INTEGER, lost INTEGER, message TEXT)",
    "CREATE TABLE hooks(process_id INTEGER, pid INTEGER, heap TEXT, function TEXT, matches INTEGER,"
    " PRIMARY KEY(process_id, heap, function)) WITHOUT ROWID",
    "CREATE TABLE marks(name TEXT, ms INTEGER, process_id INTEGER)",
    "CREATE TABLE last_word(reason TEXT)",
    "INSERT INTO last_word VALUES(printf('%400s', ''))", /* FAILURE_REASON_SIZE */
    "CREATE TABLE timeline(process_id INTEGER, pid INTEGER, heap TEXT, ms INTEGER, live_blocks INTEGER,"
    " live_bytes INTEGER, peak_bytes INTEGER, allocs INTEGER, bytes INTEGER, reserved_bytes INTEGER)",
    "CREATE INDEX timeline_by_process ON timeline(process_id)",
    "CREATE TABLE sites(process_id INTEGER, pid INTEGER, heap TEXT, module TEXT, module_path TEXT, function TEXT,"
    " file TEXT, line INTEGER, offset INTEGER, stack_id INTEGER, allocs INTEGER, bytes INTEGER,"
    " live_blocks INTEGER, live_bytes INTEGER)",
    "CREATE INDEX sites_by_process ON sites(process_id)",
    "CREATE TABLE addresses(id INTEGER PRIMARY KEY, binary_id INTEGER, offset INTEGER, python INTEGER)",
    "CREATE TABLE strings(id INTEGER PRIMARY KEY, text TEXT)",
    "CREATE TABLE symbols(address_id INTEGER, level INTEGER, function_id INTEGER, file_id INTEGER, line INTEGER,"
    " inlined INTEGER, PRIMARY KEY(address_id, level)) WITHOUT ROWID",
    "CREATE VIEW frames AS SELECT addresses.id AS address_id, coalesce(level, 0) AS level, name AS module,"
    " path AS module_path, offset, functions.text AS function, files.text AS file, line,"
    " coalesce(inlined, 0) AS inlined, python FROM addresses"
    " LEFT JOIN binaries ON binaries.id = binary_id LEFT JOIN symbols ON address_id = addresses.id"
    " LEFT JOIN strings AS functions ON functions.id = function_id LEFT JOIN strings AS files ON files.id = file_id",
    "CREATE TABLE stack_pages(first_id INTEGER PRIMARY KEY, count INTEGER, data BLOB)",
    "CREATE TABLE tally_pages(process_id INTEGER, page INTEGER, count INTEGER, data BLOB,"
    " PRIMARY KEY(process_id, page))",
    "CREATE TABLE event_chunks(process_id INTEGER, first_event INTEGER, end_event INTEGER, first_block INTEGER,"
    " end_block INTEGER, last_ms INTEGER, data BLOB, PRIMARY KEY(process_id, first_event))",
    "CREATE TABLE dropped(process_id INTEGER PRIMARY KEY, pid INTEGER, events INTEGER, last_ms INTEGER,"
    " lost_live INTEGER)",
    "CREATE TABLE survivor_chunks(process_id INTEGER, first_block INTEGER, end_block INTEGER, last_ms INTEGER,"
    " blocks INTEGER, data BLOB, PRIMARY KEY(process_id, first_block))",
    "CREATE TABLE levels(process_id INTEGER, started_ms INTEGER, ended_ms INTEGER, data BLOB,"
    " PRIMARY KEY(process_id, started_ms))",
    "CREATE TABLE scans(process_id INTEGER PRIMARY KEY, pid INTEGER, ms INTEGER, at_exit INTEGER, held_ms INTEGER, "
    "took_ms INTEGER)",
    "CREATE TABLE scan_roots(process_id INTEGER, number INTEGER, kind TEXT, binary_id INTEGER, address_id INTEGER,"
    " tid INTEGER, stack_id INTEGER, start_address INTEGER, PRIMARY KEY(process_id, number)) WITHOUT ROWID",
    "CREATE TABLE scan_pages(process_id INTEGER, page INTEGER, data BLOB, PRIMARY KEY(process_id, page))",
    "CREATE TABLE memory(process_id INTEGER, pid INTEGER, ms INTEGER, rss INTEGER, pss INTEGER, mmap_reserved INTEGER,"
    " glibc_arenas INTEGER, " SCHEMA_MEMORY_PARTS(" INTEGER") ", PRIMARY KEY(process_id, ms)) WITHOUT ROWID",
    "CREATE TABLE unexplained(process_id INTEGER, pid INTEGER, ms INTEGER, start_address INTEGER, end_address INTEGER,"
    " bytes INTEGER, PRIMARY KEY(process_id, ms, start_address)) WITHOUT ROWID",
    "CREATE TABLE pins(process_id INTEGER, pid INTEGER, ms INTEGER, stack_id INTEGER, blocks INTEGER, bytes INTEGER,"
    " PRIMARY KEY(process_id, ms, stack_id)) WITHOUT ROWID",
    "CREATE TABLE jemalloc(process_id INTEGER, pid INTEGER, ms INTEGER, allocated INTEGER, active INTEGER,"
    " metadata INTEGER, resident INTEGER, retained INTEGER, PRIMARY KEY(process_id, ms)) WITHOUT ROWID",
    "CREATE TABLE errors(process_id INTEGER, pid INTEGER, number INTEGER, kind TEXT, stack_id INTEGER,"
    " allocated_stack_id INTEGER, freed_stack_id INTEGER, count INTEGER, ms INTEGER, address INTEGER, detail TEXT,"
    " PRIMARY KEY(process_id, number)) WITHOUT ROWID",
    "CREATE TABLE checks(process_id INTEGER, pid INTEGER, kind TEXT, active INTEGER, PRIMARY KEY(process_id, kind))"
    " WITHOUT ROWID",
};

static const struct {
    const char *name;
    const char *columns; /* all that follows the name in CREATE TABLE */
} optional_tables[] = {
    {"source_lines", "(process_id INTEGER, pid INTEGER, file TEXT, line INTEGER, text TEXT,"
                     " PRIMARY KEY(process_id, file, line)) WITHOUT ROWID"},
    {"failures", "(process_id INTEGER, pid INTEGER, number INTEGER, heap TEXT, stack_id INTEGER, reservation INTEGER,"
                 " count INTEGER, recovered INTEGER, bytes INTEGER, ms INTEGER, PRIMARY KEY(process_id, number))"
                 " WITHOUT ROWID"},
    {"high_water", "(process_id INTEGER, pid INTEGER, number INTEGER, started_ms INTEGER, ended_ms INTEGER,"
                   " rss INTEGER, PRIMARY KEY(process_id, number)) WITHOUT ROWID"},
    {"kills", "(process_id INTEGER PRIMARY KEY, pid INTEGER, killer TEXT, ms INTEGER, rss INTEGER,"
              " limit_bytes INTEGER)"},
    {"resident", "(process_id INTEGER, pid INTEGER, kind TEXT, name TEXT, stack_id INTEGER, ms INTEGER, blocks INTEGER,"
                 " bytes INTEGER, resident_bytes INTEGER, PRIMARY KEY(process_id, kind, name, stack_id, ms))"
                 " WITHOUT ROWID"},
    {"collected", "(process_id INTEGER, pid INTEGER, heap TEXT, stack_id INTEGER, blocks INTEGER, bytes INTEGER,"
                  " PRIMARY KEY(process_id, heap, stack_id)) WITHOUT ROWID"},
    {"sampled_heaps", "(process_id INTEGER, pid INTEGER, number INTEGER, heap TEXT, sample_bytes INTEGER,"
                      " PRIMARY KEY(process_id, number)) WITHOUT ROWID"},
    {"snapshots", "(process_id INTEGER, pid INTEGER, snapshot INTEGER, ms INTEGER, reason TEXT, tearing_down INTEGER,"
                  " still INTEGER, held_ms INTEGER, took_ms INTEGER, blocks INTEGER, anonymous_bytes INTEGER,"
                  " understood_bytes INTEGER, live_bytes INTEGER, free_bytes INTEGER, earlier_live_bytes INTEGER,"
                  " earlier_free_bytes INTEGER, notes TEXT, PRIMARY KEY(process_id, snapshot)) WITHOUT ROWID"},
    {"holders", "(process_id INTEGER, pid INTEGER, snapshot INTEGER, holder INTEGER, parent INTEGER, path TEXT,"
                " type TEXT, type_module TEXT, kind TEXT, retained_bytes INTEGER, resident_bytes INTEGER,"
                " blocks INTEGER, PRIMARY KEY(process_id, snapshot, holder)) WITHOUT ROWID"},
    {"holder_contents", "(process_id INTEGER, pid INTEGER, snapshot INTEGER, holder INTEGER, number INTEGER, type TEXT,"
                        " type_module TEXT, count INTEGER, bytes INTEGER,"
                        " PRIMARY KEY(process_id, snapshot, holder, number)) WITHOUT ROWID"},
    {"shared_by", "(process_id INTEGER, pid INTEGER, snapshot INTEGER, holder INTEGER, number INTEGER, path TEXT,"
                  " PRIMARY KEY(process_id, snapshot, holder, number)) WITHOUT ROWID"},
    {"holder_stacks", "(process_id INTEGER, pid INTEGER, snapshot INTEGER, holder INTEGER, number INTEGER, heap TEXT,"
                      " stack_id INTEGER, blocks INTEGER, bytes INTEGER,"
                      " PRIMARY KEY(process_id, snapshot, holder, number)) WITHOUT ROWID"},
    {"objects", "(process_id INTEGER, pid INTEGER, snapshot INTEGER, number INTEGER, type TEXT, type_module TEXT,"
                " count INTEGER, bytes INTEGER, PRIMARY KEY(process_id, snapshot, number)) WITHOUT ROWID"},
};

bool schema_create(const struct database *database, struct error *error)
{
    AUTO_FREE char *opening = text_format("PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
                                          "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY; BEGIN;"
                                          "PRAGMA application_id = %d; PRAGMA user_version = %d",
                                          STORE_APPLICATION_ID, STORE_FORMAT);

    if (!database_execute(database, opening, error))
        return false;
    for (size_t index = 0; index < ARRAY_LENGTH(required_tables); index++)
        if (!database_execute(database, required_tables[index], error))
            return false;
    return schema_create_optional_tables(database, error) && database_execute(database, "COMMIT", error);
}

bool schema_create_optional_tables(const struct database *database, struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(optional_tables); index++) {
        AUTO_FREE char *sql =
            text_format("CREATE TABLE IF NOT EXISTS %s%s", optional_tables[index].name, optional_tables[index].columns);

        if (!database_execute(database, sql, error))
            return false;
    }
    return true;
}

bool schema_lacks_table(const struct database *database, const char *table)
{
    AUTO_FREE char *sql = text_format("SELECT count(*) FROM main.sqlite_master WHERE name = '%s'", table);
    struct error ignored; /* the query of the table itself will fail too */
    int64_t count = 0;

    for (size_t index = 0; index < ARRAY_LENGTH(optional_tables); index++)
        if (strcmp(optional_tables[index].name, table) == 0)
            return database_select_numbers(database, sql, 0, &count, &ignored) && !count;
    return false;
}

bool schema_select_optional(const struct database *database, const char *table, const char *sql, int64_t parameter,
                            row_reader *read, void *context, struct error *error)
{
    return schema_lacks_table(database, table) || database_select(database, sql, parameter, read, context, error);
}

/* The first two columns of a table that belongs to a process. */
#define PROCESS "nullif(?1, 0), (SELECT pid FROM processes WHERE id = ?1)"

/* The statements that thin out samples take a process (?1), a time before which samples are old (?2), and the length of
 * the intervals that each keep one sample (?3). A statement with no use for ?3 says "AND ?3", so that it can be bound.
 * OLD selects the old samples, and LATEST the last of each interval. */
#define OLD(table) " FROM " table " WHERE process_id = ?1 AND ms < ?2"
#define LATEST(table) "SELECT max(ms)" OLD(table) " GROUP BY ms / ?3"
/* The other points of a series in the table `resident`. */
#define SAME_SERIES                                                                                   \
    " FROM resident AS other WHERE process_id = ?1 AND kind = resident.kind AND name = resident.name" \
    " AND stack_id = resident.stack_id"

const char *const schema_statements[STATEMENT_COUNT] = {
    [PUT_FACT] = "REPLACE INTO recording VALUES(?, ?)",
    [PUT_PROCESS] = "REPLACE INTO processes VALUES(?, ?, nullif(?, 0), ?, ?, ?, nullif(?, -1), ?, nullif(?, -1),"
                    " nullif(?, -1), ?, ?, nullif(?, -1), nullif(?, 0))",
    [PUT_HEAP] =
        "REPLACE INTO heaps VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, -1), nullif(?, -1))",
    [PUT_SAMPLED_HEAP] = "INSERT OR IGNORE INTO sampled_heaps VALUES(" PROCESS ", ?, ?, ?)",
    [PUT_HOOK] = "REPLACE INTO hooks VALUES(" PROCESS ", ?, ?, ?)",
    [PUT_THREAD] = "REPLACE INTO threads VALUES(" PROCESS ", ?, ?, ?, ?, nullif(?, -1))",
    [PUT_BINARY] = "INSERT INTO binaries VALUES(?, ?, ?, ?, ?)",
    [PUT_MODULE] = "REPLACE INTO modules SELECT " PROCESS ", ?2, id, name, path, ?4, ?5, ?6, nullif(?7, -1),"
                   " nullif(?8, 0) FROM binaries WHERE id = ?3",
    [PUT_WARNING] = "INSERT INTO warnings VALUES(" PROCESS ", ?, ?)",
    [PUT_MARK] = "INSERT INTO marks VALUES(?, ?, nullif(?, 0))",
    [PUT_TIMELINE] = "INSERT INTO timeline VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?, ?, nullif(?, -1))",
    [CLEAR_SITES] = "DELETE FROM sites WHERE process_id = ?",
    [PUT_SITE] = "INSERT INTO sites VALUES(" PROCESS ", ?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?)",
    [CLEAR_SOURCE_LINES] = "DELETE FROM source_lines WHERE process_id = ?",
    [PUT_SOURCE_LINE] = "REPLACE INTO source_lines VALUES(" PROCESS ", ?, ?, ?)",
    [PUT_ADDRESS] = "INSERT INTO addresses VALUES(?, nullif(?, 0), ?, ?)",
    [PUT_STRING] = "INSERT INTO strings VALUES(?, ?)",
    [PUT_SYMBOL] = "INSERT INTO symbols VALUES(?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0), ?)",
    [PUT_STACK_BLOB] = "INSERT INTO stack_pages VALUES(?, ?, ?)",
    [PUT_COUNTER_SET_BLOB] = "REPLACE INTO tally_pages VALUES(?, ?, ?, ?)",
    [PUT_EVENT_CHUNK] = "INSERT INTO event_chunks VALUES(?, ?, ?, ?, ?, ?, ?)",
    [PUT_SCAN] = "REPLACE INTO scans VALUES(" PROCESS ", ?, ?, ?, ?)",
    [CLEAR_ROOTS] = "DELETE FROM scan_roots WHERE process_id = ?",
    [PUT_ROOT] =
        "INSERT INTO scan_roots VALUES(?, ?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0), nullif(?, 0), nullif(?, 0))",
    [CLEAR_SCAN_BLOBS] = "DELETE FROM scan_pages WHERE process_id = ?",
    [PUT_SCAN_BLOB] = "INSERT INTO scan_pages VALUES(?, ?, ?)",
    [PUT_MEMORY] = "REPLACE INTO memory VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [PUT_UNEXPLAINED] = "REPLACE INTO unexplained VALUES(" PROCESS ", ?, ?, ?, ?)",
    [PUT_ERROR] = "REPLACE INTO errors VALUES(" PROCESS ", ?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0), ?, ?, ?, ?)",
    [PUT_JEMALLOC] = "REPLACE INTO jemalloc VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?)",
    [PUT_COLLECTED] = "REPLACE INTO collected VALUES(" PROCESS ", ?, ?, ?, ?)",
    [PUT_FAILURE] = "REPLACE INTO failures VALUES(" PROCESS ", ?, ?, nullif(?, 0), ?, ?, ?, ?, ?)",
    [PUT_HIGH_WATER] = "REPLACE INTO high_water VALUES(" PROCESS ", ?, ?, ?, ?)",
    [PUT_KILL] = "REPLACE INTO kills VALUES(" PROCESS ", ?, ?, nullif(?, 0), nullif(?, 0))",
    [PUT_CHECK] = "REPLACE INTO checks VALUES(" PROCESS ", ?, ?)",
    [PUT_PIN] = "INSERT OR REPLACE INTO pins VALUES(" PROCESS ", ?, ?, ?, ?)",
    [PUT_RESIDENT] = "REPLACE INTO resident VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?, ?)",
    [PUT_SNAPSHOT] = "REPLACE INTO snapshots VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [PUT_HOLDER] = "REPLACE INTO holders VALUES(" PROCESS ", ?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)",
    [PUT_HOLDER_CONTENT] = "REPLACE INTO holder_contents VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?, ?)",
    [PUT_SHARED_BY] = "REPLACE INTO shared_by VALUES(" PROCESS ", ?, ?, ?, ?)",
    [PUT_HOLDER_STACK] = "REPLACE INTO holder_stacks VALUES(" PROCESS ", ?, ?, ?, ?, nullif(?, 0), ?, ?)",
    [PUT_OBJECT] = "REPLACE INTO objects VALUES(" PROCESS ", ?, ?, ?, ?, ?, ?)",
    [ADD_SNAPSHOT_NOTE] = "UPDATE snapshots SET notes = coalesce(rtrim(notes, char(10)) || char(10), '') || ?3"
                          " WHERE process_id = ?1 AND snapshot = ?2",
    [PUT_PERIOD] = "REPLACE INTO levels VALUES(?, ?, ?, ?)",
    [CLEAR_PERIODS] = "DELETE FROM levels WHERE process_id = ? AND started_ms >= ? AND started_ms < ?",
    [PUT_DROPPED] = "REPLACE INTO dropped SELECT " PROCESS ", max(?2, coalesce(max(events), 0)),"
                    " max(?3, coalesce(max(last_ms), 0)), ?4 OR total(lost_live) FROM dropped WHERE process_id = ?1",
    [CLEAR_EVENT_CHUNKS] = "DELETE FROM event_chunks WHERE process_id = ? AND first_event < ?",
    [PUT_SURVIVOR_CHUNK] = "INSERT INTO survivor_chunks VALUES(?, ?, ?, ?, ?, ?)",
    [CLEAR_SURVIVOR_CHUNK] = "DELETE FROM survivor_chunks WHERE process_id = ? AND first_block = ?",
    [CLEAR_SURVIVORS] = "DELETE FROM survivor_chunks WHERE process_id = ?",
    [RAISE_TIMELINE_PEAKS] =
        "REPLACE INTO timeline(rowid, process_id, pid, heap, ms, live_blocks, live_bytes, peak_bytes, allocs, bytes,"
        " reserved_bytes) SELECT latest, process_id, pid, heap, ms, live_blocks, live_bytes, peak, allocs, bytes,"
        " reserved_bytes FROM (SELECT max(rowid) AS latest, max(peak_bytes) AS peak" OLD(
            "timeline") " GROUP BY heap, ms / ?3) JOIN timeline ON timeline.rowid = latest WHERE peak > peak_bytes",
    [THIN_TIMELINE] =
        "DELETE" OLD("timeline") " AND rowid NOT IN (SELECT max(rowid)" OLD("timeline") " GROUP BY heap, ms / ?3)",
    [THIN_MEMORY] = "DELETE" OLD("memory") " AND ms NOT IN (" LATEST("memory") " UNION SELECT min(ms)" OLD(
        "memory") " UNION SELECT ms FROM (SELECT ms, max(rss)" OLD("memory") " GROUP BY ms / ?3))",
    [THIN_UNEXPLAINED] = "DELETE" OLD("unexplained") " AND ms NOT IN (SELECT ms" OLD("memory") ") AND ?3",
    /* Drops a point that the next one of its series replaces before any remaining sample of the table `memory`. */
    [THIN_RESIDENT] =
        "DELETE" OLD("resident") " AND ?3 AND (SELECT min(ms)" SAME_SERIES " AND ms > resident.ms)"
                                 " <= (SELECT min(ms) FROM memory WHERE process_id = ?1 AND ms >= resident.ms)",
    /* Drops a point of zeros, which ends a series, if the series has nothing left to end. */
    [THIN_RESIDENT_ENDS] = "DELETE" OLD("resident") " AND ?3 AND bytes + resident_bytes = 0 AND NOT coalesce("
                                                    "(SELECT bytes + resident_bytes" SAME_SERIES
                                                    " AND ms < resident.ms ORDER BY ms DESC), 0)",
    [THIN_PINS] = "DELETE" OLD("pins") " AND ms NOT IN (" LATEST("pins") ")",
    [THIN_JEMALLOC] = "DELETE" OLD("jemalloc") " AND ms NOT IN (" LATEST("jemalloc") ")",
};

/* This uses the wall clock, which goes on while the machine is suspended. The recording's own clock does not. */
const char schema_stamp_commit[] = "REPLACE INTO recording VALUES('committed_unix_ms', strftime('%s', 'now') * 1000)";

const char schema_close_abandoned[] =
    "BEGIN; INSERT INTO warnings SELECT id, pid, 1, 'memtrackd was killed while this process was running, so the rest"
    " of its life is missing' FROM processes WHERE ending IS NULL;"
    "DELETE FROM event_chunks WHERE end_event > (SELECT events FROM processes WHERE id = process_id);"
    "UPDATE processes SET ending = 'detach', ended_ms = (SELECT value FROM recording WHERE key = 'duration_ms')"
    " WHERE ending IS NULL; COMMIT";
