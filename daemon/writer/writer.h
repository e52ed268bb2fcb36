/* The last stage of the pipeline: the one thread that writes the recording. Any thread hands it batches of rows, which
 * it applies in that order. It commits twice a second. */
#pragma once

#include "daemon/symbols/stack_table.h"
#include "daemon/writer/source_keeper.h"
#include "store/write/writer.h"

struct writer;

enum { WRITER_STALL_LIMIT_S = 120 };

/* Takes the store, whose file at `path` is limited to `max_size`. Returns NULL if no thread can be started. */
struct writer *writer_start(struct store_writer *store, const char *path, uint64_t max_size,
                            struct stack_table *stack_table);

/* Takes the batch's contents. `process_id` names a process whose counters it changes, or is 0. */
void writer_submit(struct writer *writer, struct batch *batch, uint32_t process_id);
/* The symbolizer's names_sink. The context is the writer. */
void writer_submit_names(void *context, struct batch *batch, size_t named);
/* Each process is reported to this, so that the file gets the text of its findings' lines. */
struct source_keeper *writer_sources(struct writer *writer);
/* Has the table `sites` worked out as soon as all addresses are named, rather than at its turn. */
void writer_update_sites_early(struct writer *writer);
/* Waits while the file is far behind, which in turn holds back the traced programs. Fails if nothing has been written
 * for WRITER_STALL_LIMIT_S. Not for the event loop. */
bool writer_wait_for_room(struct writer *writer);
/* How many events a chunk may have, so that it is a small part of the file. */
uint64_t writer_chunk_events(const struct writer *writer);
/* Goes up whenever every process should save, whatever the time. A full file can drop events only once their counters
 * are saved, so a small file needs more than one save a second. */
uint64_t writer_save_round(const struct writer *writer);
/* Whether a reader holds the file up, so that saves would only pile up in memory. */
bool writer_is_held_up(const struct writer *writer);

void writer_warn(struct writer *writer, uint32_t process_id, bool lost, const char *format, ...) PRINTF_LIKE(4);

/* Asks for a commit now, and returns the ticket that writer_has_committed takes. */
uint64_t writer_request_commit(struct writer *writer);
/* The same, and the commit also has the source text of the processes that have ended, which a report will show. */
uint64_t writer_request_commit_for_reader(struct writer *writer);
bool writer_has_committed(struct writer *writer, uint64_t ticket);
bool writer_has_failed(struct writer *writer);

/* Writes what is left, marks the recording as finished, and closes it. Fails if any write did. */
bool writer_finish(struct writer *writer, struct error *error);
