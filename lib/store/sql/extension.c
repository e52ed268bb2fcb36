/* The virtual tables as a loadable extension, for any SQLite client. */
#define MEMTRACK_EXTENSION 1 /* as the build defines it for every file of the extension */

#include <stdio.h>

#include "store/sql/virtual_table.h"

SQLITE_EXTENSION_INIT1

enum { OLDEST_SQLITE = 3026000 };

/* SQL has no way to give a warning, so this prints it: a count that is silently too low would mislead. */
static void warn(void *unused UNUSED, const char *message)
{
    fprintf(stderr, "memtrack: warning: %s\n", message);
}

/* SQLite derives this name from the letters in "memtrack-sqlite.so". */
__attribute__((visibility("default"))) int sqlite3_memtracksqlite_init(sqlite3 *database, char **message,
                                                                       const sqlite3_api_routines *routines);

int sqlite3_memtracksqlite_init(sqlite3 *database, char **message, const sqlite3_api_routines *routines)
{
    SQLITE_EXTENSION_INIT2(routines)
    if (sqlite3_libversion_number() >= OLDEST_SQLITE)
        return virtual_tables_register(database, warn, NULL);
    *message = sqlite3_mprintf("memtrack-sqlite needs SQLite 3.26 or newer, and this is %s", sqlite3_libversion());
    return SQLITE_ERROR;
}
