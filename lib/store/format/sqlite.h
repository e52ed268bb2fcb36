/* SQLite, directly or through the table of functions that a loadable extension is handed. */
#pragma once

#ifdef MEMTRACK_EXTENSION
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

static inline void cleanup_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

#define AUTO_FINALIZE __attribute__((cleanup(cleanup_statement)))
