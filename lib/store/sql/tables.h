/* The virtual tables that unpack a recording's blobs: allocations, live_blocks and stack_frames. They are eponymous,
 * so nothing about them is written in the file. */
#pragma once

#include "store/format/sqlite.h"

/* Hears, as a statement is prepared, what its answer will lack. It may be NULL. */
typedef void table_listener(void *context, const char *message);

/* Returns a SQLite result code. */
int tables_register(sqlite3 *database, table_listener *listener, void *context);
