/* SQLite's interface, and short ways to read the columns of a row. Include this in place of sqlite3.h: the loadable
 * extension must call SQLite through the table of functions that its host hands over. */
#pragma once

#ifdef MEMTRACK_EXTENSION
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

#include "base/bytes.h"

static inline void cleanup_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#define AUTO_FINALIZE CLEANUP(cleanup_statement)

static inline int64_t column_i64(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static inline uint64_t column_u64(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static inline uint32_t column_u32(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

/* Returns NULL for a NULL. A text or a blob lasts until the statement's next step. */
static inline const char *column_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static inline struct cursor column_blob(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);

    return cursor_over(bytes, (size_t)sqlite3_column_bytes(row, column));
}

/* Returns the index of the column's text among `names`, or `otherwise` if it is none of them. */
static inline unsigned column_enum(sqlite3_stmt *row, int column, const char *const *names, unsigned count,
                                   unsigned otherwise)
{
    const char *text = column_text(row, column);

    for (unsigned index = 0; text && index < count; index++)
        if (names[index] && strcmp(text, names[index]) == 0)
            return index;
    return otherwise;
}
