/* The virtual tables that unpack a recording's blobs: allocations, live_blocks and stack_frames. They are eponymous,
 * so nothing about them is written in the file. */
#pragma once

#include "store/sqlite.h"

/* Returns a SQLite result code. */
int tables_register(sqlite3 *database);
