/* A recording that is written in one go, under another name, and takes its own only once it is whole.
 *
 * Nobody else opens a draft, so it needs no locks, log or shared memory, and is safe on any file system. */
#pragma once

#include "base/error.h"
#include "store/format/sqlite.h"

/* All zeros is none. */
struct draft {
    const char *path; /* the name that it will take */
    char *temporary_path;
    sqlite3 *database;
};

/* Leaves an empty database open. `path` must outlive the draft. */
bool draft_begin(struct draft *draft, const char *path, struct error *error);
/* For a failed call on its database. Returns false. */
bool draft_report_failure(const struct draft *draft, struct error *error);
bool draft_execute(struct draft *draft, const char *sql, struct error *error);
/* Syncs it, and puts it in the place of whatever has its name. */
bool draft_publish(struct draft *draft, struct error *error);
/* Removes it, unless it was published. */
void draft_deinit(struct draft *draft);
