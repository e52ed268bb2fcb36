/* Checks and clears the path at which a new recording is about to be made. */
#pragma once

#include "base/error.h"

/* Fails if something is at `path`, unless `replace` is set and it is a dead link or a file that no daemon writes. */
bool output_file_check(const char *path, bool replace, struct error *error);
/* Reports that `path` already exists. Returns false. */
bool output_file_report_existing(const char *path, struct error *error);
/* Removes SQLite's -wal, -shm and -journal files beside `path`. SQLite would apply an old log to the new file. */
void output_file_remove_companions(const char *path);
