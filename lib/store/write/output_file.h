/* The file that a new recording is about to become. */
#pragma once

#include "base/error.h"
#include "store/format/sqlite.h"

/* Fails if something is there, unless `replace` is set and it is a file that no daemon is writing, or a link to
 * nothing. */
bool destination_check(const char *path, bool replace, struct error *error);
/* Returns false. */
bool destination_report_existing(const char *path, struct error *error);
/* Removes SQLite's files beside it. An old log would be replayed into the new file. */
void destination_remove_companions(const char *path);
/* Gives an empty database the header and the tables of a recording. Returns a SQLite result code. */
int destination_lay_out(sqlite3 *database);
