/* The one connection that writes a recording. It is used by one thread at a time. */
#pragma once

#include "base/error.h"
#include "store/batch.h"
#include "store/precedent.h"

struct writer;

/* Makes a new recording. An existing file is replaced only if `replace` is set, and never while it is being written. */
struct writer *writer_create(const char *path, bool replace, struct error *error);

/* Opens a recording to add to it. `precedent` starts as zeros. */
struct writer *writer_reopen(const char *path, struct precedent *precedent, struct error *error);
/* Keeps the file and its log within `bytes` from now on; see cap.h and committer.h. Call it before any other. */
bool writer_limit(struct writer *writer, uint64_t bytes, struct error *error);

/* Readers see a batch only after the next commit. After a failure, the file keeps what was last committed. */
bool writer_apply(struct writer *writer, const struct batch *batch, struct error *error);
bool writer_commit(struct writer *writer, struct error *error);
/* The same, but it does not put the commit off if a reader is in the way. */
bool writer_commit_now(struct writer *writer, struct error *error);
/* Whether commits are put off, and whether for so long that events are dropped. */
bool writer_is_behind(const struct writer *writer);
bool writer_sheds_events(const struct writer *writer);
/* Follows a commit. Keeps the number of a process's samples over time within bounds. */
bool writer_coarsen(struct writer *writer, uint32_t process_id, struct error *error);

/* Drops what is not committed, and leaves one self-contained file unless a reader keeps its connection open. */
void writer_close(struct writer *writer);

/* Removes a recording that nobody has open, with SQLite's files beside it. */
void writer_remove_file(const char *path);
