/* The thread that writes the recording. Any thread hands it batches; it commits twice a second. */
#pragma once

#include "daemon/catalog.h"
#include "daemon/source_keeper.h"
#include "store/writer.h"

struct scribe;

enum { SCRIBE_STALL_LIMIT_S = 120 };

/* Takes the writer, which is limited to `max_size`. */
struct scribe *scribe_start(struct writer *writer, const char *path, uint64_t max_size, struct catalog *catalog);

/* Takes the batch's contents. `process_id` names a process whose counters it changes, or is 0. */
void scribe_submit(struct scribe *scribe, struct batch *batch, uint32_t process_id);
/* For a batch after which the catalog's first `named` addresses have their names. */
void scribe_submit_names(struct scribe *scribe, struct batch *batch, size_t named);
/* Each process is reported to this, so that the file gets the text of its findings' lines. */
struct source_keeper *scribe_sources(struct scribe *scribe);
/* Has the table `sites` worked out as soon as all addresses are named, rather than at its turn. */
void scribe_hurry_sites(struct scribe *scribe);
/* Waits while the file is far behind, which in turn holds back the traced programs. Fails if nothing has been written
 * for SCRIBE_STALL_LIMIT_S. Not for the event loop. */
bool scribe_wait_for_room(struct scribe *scribe);
/* How many events a chunk may have, so that it is a small part of the file. */
uint64_t scribe_chunk_events(const struct scribe *scribe);
/* Events can be dropped only once their counters are saved, so a small file needs saves more often than the clock asks
 * for. This goes up whenever it does. */
uint64_t scribe_save_round(const struct scribe *scribe);
/* Whether a reader holds the file up, so that saves would only pile up in memory. */
bool scribe_is_held_up(const struct scribe *scribe);

void scribe_warn(struct scribe *scribe, uint32_t process_id, bool lost, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Asks for a commit now, and returns the ticket that scribe_has_committed takes. */
uint64_t scribe_request_commit(struct scribe *scribe);
/* The same, for a reader who will ask about the processes that have ended: the commit has their source text too. */
uint64_t scribe_request_settling(struct scribe *scribe);
bool scribe_has_committed(struct scribe *scribe, uint64_t ticket);
bool scribe_has_failed(struct scribe *scribe);

/* Writes what is left, marks the recording as finished, and closes it. Fails if any write did. */
bool scribe_finish(struct scribe *scribe, struct error *error);
