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
/* Readers see a batch only after the next commit. After a failure, the file keeps what was last committed. */
bool writer_apply(struct writer *writer, const struct batch *batch, struct error *error);
bool writer_commit(struct writer *writer, struct error *error);

/* Drops what is not committed, and leaves one self-contained file unless a reader keeps its connection open. */
void writer_close(struct writer *writer);

/* Removes a recording that nobody has open, with SQLite's files beside it. */
void writer_remove_file(const char *path);
