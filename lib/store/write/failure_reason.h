/* Leaves in a recording the reason why its daemon could not finish it: the table `last_word`.
 *
 * The reason must get there when the disk, a quota or a file size limit is full, when memory or descriptors have run
 * out, and from the handler of a crash. SQLite cannot do that, not even from another process after the daemon has died:
 * every change first adds pages to its log, which needs free space. A file beside the recording would be lost when the
 * recording is copied.
 *
 * So the table is created with one row of blanks, and a single pwrite on a descriptor that is already open puts the
 * reason over them. This is safe because the row keeps its size, and because SQLite never changes that table's page, so
 * the log has no newer copy of it. */
#pragma once

#include <sys/types.h>

#include "store/format/schema.h"

struct failure_reason {
    int file;     /* never closed, since that would drop SQLite's locks */
    off_t offset; /* of the row's text; 0 if it is not where it should be, as in a file that was edited */
    char earlier[FAILURE_REASON_SIZE + 1]; /* the reason that an earlier daemon left, or "" */
};

/* Opens the file and finds the row. Only the process that writes `path` may call this. */
void failure_reason_init(struct failure_reason *reason, const char *path);
/* Takes no memory, and may be called from a signal handler. An empty text clears the reason. */
void failure_reason_put(const struct failure_reason *reason, const char *text);
