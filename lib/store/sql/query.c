#include "store/sql/query.h"

#include "base/text.h"
#include "store/batch_executor.h"
#include "store/format/sqlite.h"
#include "store/sql/virtual_table.h"

struct query {
    struct recording *recording;
    sqlite3_stmt *statement;
};

static bool report_failure(const struct recording *recording, struct error *error)
{
    const char *message = sqlite3_errmsg(recording->database.connection);
    const char *remedy = "correct the statement, which is in SQLite's dialect";
    int code = sqlite3_errcode(recording->database.connection);

    if (sqlite3_extended_errcode(recording->database.connection) == SQLITE_CORRUPT_VTAB)
        return error_set(error, "%s", message);
    if (code == SQLITE_CORRUPT || code == SQLITE_IOERR || code == SQLITE_BUSY)
        return database_report_read_failure(&recording->database, error);
    if (text_starts_with(message, "no such table"))
        remedy = "the main ones are processes, threads, heaps, modules, sites, frames, timeline, marks, allocations, "
                 "live_blocks and stack_frames";
    else if (text_starts_with(message, "no such column"))
        remedy = "list a table's columns with 'PRAGMA table_info(NAME)', and put text in single quotes";
    else if (text_starts_with(message, "too many attached"))
        remedy = "only the recording can be read here, so use the sqlite3 shell with memtrack-sqlite.so";
    return error_set(error, "SQL error: %s; %s", message, remedy);
}

static void warn(void *recording, const char *message)
{
    recording_add_warning(recording, message);
    ((struct recording *)recording)->complete = false;
}

/* A temporary table takes the place of the file's, so that a statement sees the commands as the reports show them. */
static bool hide_stored_secrets(const struct recording *recording)
{
    static const char shadow[] =
        "PRAGMA temp_store = MEMORY;"
        "CREATE TEMP TABLE IF NOT EXISTS processes AS SELECT * FROM main.processes ORDER BY id;"
        "CREATE INDEX IF NOT EXISTS temp.processes_by_id ON processes(id)";
    static const char change[] = "UPDATE temp.processes SET command = ? WHERE id = ?";
    AUTO_FINALIZE sqlite3_stmt *update = NULL;

    if (sqlite3_exec(recording->database.connection, shadow, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(recording->database.connection, change, -1, &update, NULL) != SQLITE_OK)
        return false;
    VECTOR_EACH (process, &recording->processes) {
        sqlite3_bind_text(update, 1, process->row.command, -1, SQLITE_STATIC);
        sqlite3_bind_int64(update, 2, process->row.id);
        sqlite3_step(update);
        if (sqlite3_reset(update) != SQLITE_OK)
            return false;
    }
    return true;
}

static bool prepare(struct query *query, const char *sql, struct error *error)
{
    sqlite3 *database = query->recording->database.connection;
    AUTO_FINALIZE sqlite3_stmt *second = NULL;
    const char *rest = NULL;

    if (query->recording->stores_secrets && !hide_stored_secrets(query->recording))
        return database_report_read_failure(&query->recording->database, error);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0); /* attaching a file can create it */
    if (virtual_tables_register(database, warn, query->recording) != SQLITE_OK ||
        sqlite3_prepare_v2(database, sql, -1, &query->statement, &rest) != SQLITE_OK)
        return report_failure(query->recording, error);
    if (!query->statement)
        return error_set(error, "the SQL is empty; try 'SELECT * FROM sites'");
    if (sqlite3_prepare_v2(database, rest, -1, &second, NULL) != SQLITE_OK || second)
        return error_set(error, "the SQL has more than one statement; run them one at a time");
    if (!sqlite3_stmt_readonly(query->statement) || !sqlite3_column_count(query->statement))
        return error_set(error, "the recording is read-only here; give a statement that returns rows, such as SELECT");
    return true;
}

bool query_replace_sites(struct recording *recording, const struct batch *sites, struct error *error)
{
    static const char shadow[] =
        "PRAGMA temp_store = MEMORY; CREATE TEMP TABLE sites AS SELECT * FROM main.sites LIMIT 0";
    CLEANUP(batch_executor_deinit) struct batch_executor executor = {.database = recording->database};

    return (sqlite3_exec(recording->database.connection, shadow, NULL, NULL, NULL) == SQLITE_OK &&
            batch_executor_run(&executor, sites, error)) ||
           database_report_read_failure(&recording->database, error);
}

struct query *query_create(struct recording *recording, const char *sql, struct error *error)
{
    struct query *query = memory_allocate(1, sizeof *query);

    query->recording = recording;
    if (prepare(query, sql, error))
        return query;
    query_destroy(query);
    return NULL;
}

void query_destroy(struct query *query)
{
    if (query)
        sqlite3_finalize(query->statement);
    free(query);
}

size_t query_column_count(const struct query *query)
{
    return (size_t)sqlite3_column_count(query->statement);
}

const char *query_column_name(const struct query *query, size_t column)
{
    const char *name = sqlite3_column_name(query->statement, (int)column);

    return name ? name : "";
}

enum read_result query_next(struct query *query, struct error *error)
{
    int result = sqlite3_step(query->statement);

    if (result == SQLITE_ROW || result == SQLITE_DONE)
        return result == SQLITE_ROW ? READ_ITEM : READ_END;
    report_failure(query->recording, error);
    return READ_FAILED;
}

struct query_value query_value(const struct query *query, size_t column)
{
    static const enum value_type types[] = {
        [SQLITE_NULL] = VALUE_NULL, [SQLITE_INTEGER] = VALUE_INTEGER, [SQLITE_FLOAT] = VALUE_REAL,
        [SQLITE_TEXT] = VALUE_TEXT, [SQLITE_BLOB] = VALUE_BLOB,
    };
    sqlite3_stmt *row = query->statement;
    struct query_value value = {.type = types[sqlite3_column_type(row, (int)column)]};

    if (value.type == VALUE_INTEGER)
        value.integer = column_i64(row, (int)column);
    if (value.type == VALUE_REAL)
        value.real = sqlite3_column_double(row, (int)column);
    value.bytes = value.type == VALUE_BLOB ? sqlite3_column_blob(row, (int)column)
                                           : (const void *)sqlite3_column_text(row, (int)column);
    value.size = (size_t)sqlite3_column_bytes(row, (int)column);
    if (!value.bytes)
        value.bytes = "";
    return value;
}
