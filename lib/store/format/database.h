/* A SQLite connection to a recording. Every failure becomes a message that names the file and suggests a remedy. */
#pragma once

#include "base/error.h"

enum { DATABASE_BUSY_TIMEOUT_MS = 5000 };

struct database {
    struct sqlite3 *connection;
    const char *path; /* the name that messages use; not owned */
};

/* Opens `path` as a plain file name, even if it looks like a URI. After a failure, the connection is NULL. */
bool database_open(struct database *database, const char *path, int flags, struct error *error);
/* Runs statements that write. */
bool database_execute(const struct database *database, const char *sql, struct error *error);
/* Begins a transaction, unless one is open. */
bool database_begin(const struct database *database, struct error *error);

/* Prepares a query, and binds one of `parameters` to each of its own. Returns NULL after a failure. */
struct sqlite3_stmt *database_prepare(const struct database *database, const char *sql, const uint64_t *parameters,
                                      struct error *error);

/* Takes one row of a query. Returns false for a row that makes no sense, which is reported as damage to the file. */
typedef bool row_reader(struct sqlite3_stmt *row, void *context);

/* Calls `read` for each row. `parameter` is bound to ?1, if the query has that. */
bool database_select(const struct database *database, const char *sql, int64_t parameter, row_reader *read,
                     void *context, struct error *error);
/* Stores the columns of a query's only row in `numbers`, which stays as it is if there is no row. */
bool database_select_numbers(const struct database *database, const char *sql, int64_t parameter, int64_t *numbers,
                             struct error *error);

/* These return false. The first two explain the SQLite call that has just failed. */
bool database_report_read_failure(const struct database *database, struct error *error);
bool database_report_write_failure(const struct database *database, struct error *error);
bool database_report_damage(const struct database *database, struct error *error);
