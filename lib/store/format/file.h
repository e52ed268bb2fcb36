/* A recording as a file, before SQLite sees it.
 *
 * The daemon holds an exclusive flock while it writes, which is how a reader tells a live recording from an abandoned
 * one. Closing any descriptor of a file drops the process's POSIX locks on it, SQLite's too: so call file_inspect
 * only while this process has no connection to the file. */
#pragma once

#include "base/error.h"

/* The two numbers in SQLite's header that make a file a recording. The first is "MTRK". */
enum { STORE_APPLICATION_ID = 0x4d54524b, STORE_FORMAT = 1 };

/* A recording has command lines, paths and addresses, so only its owner may read it. SQLite gives the -wal and -shm
 * files the same mode. */
enum { FILE_PRIVATE_MODE = 0600 };

/* The start of the name of a local folder in which a recording for a network file system is staged. */
#define FILE_STAGING_PREFIX "memtrack-on."

/* Fails, saying what the file is instead, unless it is a whole recording in a format that we read. */
bool file_inspect(const char *path, bool *being_written, struct error *error);
/* Fails unless this version reads the format with that number. */
bool file_check_format(const char *path, long format, struct error *error);
