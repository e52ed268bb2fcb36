/* A recording as a file, before SQLite sees it.
 *
 * The daemon holds an exclusive flock while it writes, which is how a reader tells a live recording from an abandoned
 * one. Closing any descriptor of a file drops the process's POSIX locks on it, SQLite's too: so call file_inspect
 * only while this process has no connection to the file. */
#pragma once

#include "base/error.h"
#include "store/format/sqlite.h"

enum { FILE_BUSY_TIMEOUT_MS = 5000 };

/* A recording has command lines, paths and addresses, so only its owner may read it. SQLite gives the -wal and -shm
 * files the same mode. */
enum { FILE_PRIVATE_MODE = 0600 };

/* How the name begins of the folder where a recording is made for a network file system. */
#define FILE_STAGING_PREFIX "memtrack-on."

/* Fails, saying what the file is instead, unless it is a whole recording in a format that we read. */
bool file_inspect(const char *path, bool *being_written, struct error *error);
bool file_check_format(const char *path, long format, struct error *error);

/* Opens `path` as a plain file name, even if it looks like a URI. */
sqlite3 *file_connect(const char *path, int flags, struct error *error);

/* For a connection that writes. The first returns false. */
bool file_report_write_failure(sqlite3 *database, const char *path, struct error *error);
bool file_execute(sqlite3 *database, const char *path, const char *sql, struct error *error);
