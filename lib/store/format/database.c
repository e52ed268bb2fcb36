#include "store/format/database.h"

#include <errno.h>

#include "store/format/sqlite.h"

bool database_open(struct database *database, const char *path, int flags, struct error *error)
{
    AUTO_FREE char *plain_path = text_format("%s%s", path[0] == '/' ? "" : "./", path);

    database->path = path;
    if (sqlite3_open_v2(plain_path, &database->connection, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        error_set(error, "cannot open %s: %s", path, sqlite3_errmsg(database->connection));
        sqlite3_close(database->connection);
        database->connection = NULL;
        return false;
    }
    sqlite3_busy_timeout(database->connection, DATABASE_BUSY_TIMEOUT_MS);
    return true;
}

bool database_execute(const struct database *database, const char *sql, struct error *error)
{
    return sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_report_write_failure(database, error);
}

bool database_begin(const struct database *database, struct error *error)
{
    return !sqlite3_get_autocommit(database->connection) || database_execute(database, "BEGIN", error);
}

sqlite3_stmt *database_prepare(const struct database *database, const char *sql, const uint64_t *parameters,
                               struct error *error)
{
    sqlite3_stmt *statement = NULL;

    if (sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL) != SQLITE_OK)
        database_report_read_failure(database, error);
    for (int index = 0; parameters && index < sqlite3_bind_parameter_count(statement); index++)
        sqlite3_bind_int64(statement, index + 1, (int64_t)parameters[index]);
    return statement;
}

bool database_select(const struct database *database, const char *sql, int64_t parameter, row_reader *read,
                     void *context, struct error *error)
{
    AUTO_FINALIZE sqlite3_stmt *statement = database_prepare(database, sql, &(uint64_t){(uint64_t)parameter}, error);
    int result = SQLITE_OK;

    if (!statement)
        return false;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (!read(statement, context))
            return database_report_damage(database, error);
    return result == SQLITE_DONE || database_report_read_failure(database, error);
}

static bool read_numbers(sqlite3_stmt *row, void *context)
{
    for (int column = 0; column < sqlite3_column_count(row); column++)
        ((int64_t *)context)[column] = column_i64(row, column);
    return true;
}

bool database_select_numbers(const struct database *database, const char *sql, int64_t parameter, int64_t *numbers,
                             struct error *error)
{
    return database_select(database, sql, parameter, read_numbers, numbers, error);
}

bool database_report_read_failure(const struct database *database, struct error *error)
{
    int code = sqlite3_errcode(database->connection);
    const char *remedy = "it is truncated or damaged, so copy it again or record again";

    if (code == SQLITE_CANTOPEN || code == SQLITE_READONLY)
        remedy = "copy it, with its -wal file if it has one, to a folder that you can write";
    else if (code == SQLITE_NOMEM)
        remedy = "free some or raise the limit";
    else if (code == SQLITE_BUSY)
        remedy = "another program is changing it, so try again";
    return error_set(error, "cannot read %s (%s); %s", database->path, sqlite3_errmsg(database->connection), remedy);
}

/* After a failed commit, the connection has forgotten the errno, but the handle of its write-ahead log still has it. */
static int find_errno(sqlite3 *connection)
{
    int cause = sqlite3_system_errno(connection);
    sqlite3_file *log = NULL;

    if (!cause && sqlite3_file_control(connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log) == SQLITE_OK && log &&
        log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

bool database_report_write_failure(const struct database *database, struct error *error)
{
    int code = sqlite3_errcode(database->connection);
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? find_errno(database->connection) : 0;
    const char *remedy = "choose another place with -o";

    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
        remedy = "free some space or choose another place with -o";
    else if (code == SQLITE_NOMEM || cause == EFBIG || cause == EMFILE)
        remedy = "raise memtrackd's limit with ulimit";
    return error_set(error, "cannot write %s: %s; %s", database->path,
                     cause ? strerror(cause) : sqlite3_errmsg(database->connection), remedy);
}

bool database_report_damage(const struct database *database, struct error *error)
{
    return error_set(error, "%s is damaged; copy it again, or record again", database->path);
}
