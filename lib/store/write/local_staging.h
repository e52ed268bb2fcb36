/* Recording to a network file system, where SQLite's log is not safe: it needs memory that every reader shares.
 *
 * The recording is made on a local disk instead, and its name is a link to that until it is finished and copied over.
 * So readers on this machine work as usual, and those on others cannot disturb it. */
#pragma once

#include "store/write/writer.h"

struct local_staging {
    const char *destination;
    char *folder;
    char *path; /* where the recording is made; NULL if that is the destination itself */
};

/* Like store_writer_create, but stages the recording if `path` needs that. `staging` starts as zeros. */
struct store_writer *local_staging_create_writer(struct local_staging *staging, const char *path, bool replace,
                                                 struct error *error);
/* Fails if an existing recording is on a network file system, where it cannot be added to. */
bool local_staging_check_reopening(const char *path, struct error *error);

/* Once the writer is closed, call one of these to copy the recording to its destination, or to remove it. They do
 * nothing if it was not staged. After a failure, the recording stays where it was made. */
bool local_staging_deliver(const struct local_staging *staging, struct error *error);
void local_staging_discard(const struct local_staging *staging);
