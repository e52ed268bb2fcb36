#include "store/format/database.h"

#include "store/format/schema.h"

bool select_report_failure(const struct recording *recording, struct error *error)
{
    int code = sqlite3_errcode(recording->database);
    const char *remedy = "it is truncated or damaged, so copy it again or record again";

    if (code == SQLITE_CANTOPEN || code == SQLITE_READONLY)
        remedy = "copy it, with its -wal file if it has one, to a folder that you can write";
    else if (code == SQLITE_NOMEM)
        remedy = "free some or raise the limit";
    else if (code == SQLITE_BUSY)
        remedy = "another program is changing it, so try again";
    return error_set(error, "cannot read %s (%s); %s", recording->path, sqlite3_errmsg(recording->database), remedy);
}

bool select_rows(struct recording *recording, const char *sql, int64_t parameter, row_reader *read, void *context,
                 struct error *error)
{
    AUTO_FINALIZE sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(recording->database, sql, -1, &statement, NULL);

    if (result != SQLITE_OK)
        return select_report_failure(recording, error);
    if (sqlite3_bind_parameter_count(statement))
        sqlite3_bind_int64(statement, 1, parameter);
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (!read(statement, context))
            return recording_report_damage(recording, error);
    return result == SQLITE_DONE || select_report_failure(recording, error);
}

bool select_later_rows(struct recording *recording, const char *table, const char *sql, int64_t parameter,
                       row_reader *read, void *context, struct error *error)
{
    return schema_lacks_table(recording->database, table) ||
           select_rows(recording, sql, parameter, read, context, error);
}

static bool read_numbers(sqlite3_stmt *row, void *context)
{
    for (int column = 0; column < sqlite3_column_count(row); column++)
        ((int64_t *)context)[column] = sqlite3_column_int64(row, column);
    return true;
}

bool select_numbers(struct recording *recording, const char *sql, int64_t parameter, int64_t *numbers,
                    struct error *error)
{
    return select_rows(recording, sql, parameter, read_numbers, numbers, error);
}
