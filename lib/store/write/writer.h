/* The one connection that writes a recording. It is used by one thread at a time. */
#pragma once

#include "base/error.h"
#include "store/batch.h"
#include "store/write/append_state.h"

struct store_writer;

/* Makes a new recording. An existing file is replaced only if `replace` is set, and never while it is being written. */
struct store_writer *store_writer_create(const char *path, bool replace, struct error *error);

/* Opens a recording to add to it. `append_state` starts as zeros. */
struct store_writer *store_writer_reopen(const char *path, struct append_state *append_state, struct error *error);
/* Keeps the file and its log within `bytes` from now on; see cap/size_cap.h. Call it before the first batch. */
bool store_writer_limit(struct store_writer *writer, uint64_t bytes, struct error *error);

/* Readers see a batch only after the next commit. After a failure, the file keeps what was last committed. */
bool store_writer_apply(struct store_writer *writer, const struct batch *batch, struct error *error);
/* If a reader is in the way, the commit is put off until a later one, unless `cannot_wait` is set. */
bool store_writer_commit(struct store_writer *writer, bool cannot_wait, struct error *error);
/* Whether commits are being put off, and whether that has lasted so long that events are dropped. */
bool store_writer_is_behind(const struct store_writer *writer);
bool store_writer_sheds_events(const struct store_writer *writer);
/* Thins out a process's old samples, to keep their number within bounds. Call it right after a commit. */
bool store_writer_coarsen(struct store_writer *writer, uint32_t process_id, struct error *error);

/* Drops what is not committed, and leaves one self-contained file unless a reader keeps its connection open. */
void store_writer_close(struct store_writer *writer);

/* Removes a recording that nobody has open, with SQLite's files beside it. */
void store_writer_remove_file(const char *path);
