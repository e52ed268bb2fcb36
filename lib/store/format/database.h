/* What the store's readers share. */
#pragma once

#include "base/bytes.h"
#include "store/format/sqlite.h"
#include "store/recording.h"

/* Returns false for a row that makes no sense. */
typedef bool row_reader(sqlite3_stmt *row, void *context);

/* `parameter` is bound to ?1, if the query has one. */
bool select_rows(struct recording *recording, const char *sql, int64_t parameter, row_reader *read, void *context,
                 struct error *error);
/* The same for a query of one of the tables that an old recording lacks, which then has no rows; see schema.h. */
bool select_later_rows(struct recording *recording, const char *table, const char *sql, int64_t parameter,
                       row_reader *read, void *context, struct error *error);
/* The columns of the only row, which are all numbers. With no row, `numbers` stays as it is. */
bool select_numbers(struct recording *recording, const char *sql, int64_t parameter, int64_t *numbers,
                    struct error *error);
bool select_report_failure(const struct recording *recording, struct error *error);

static inline uint32_t column_id(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

static inline uint64_t column_count(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static inline struct cursor column_blob(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);

    return cursor_over(bytes, (size_t)sqlite3_column_bytes(row, column));
}
