/* The thread that writes the recording. Any thread hands it batches; it commits twice a second. */
#pragma once

#include "daemon/catalog.h"
#include "store/writer.h"

struct scribe;

/* Takes the writer. */
struct scribe *scribe_start(struct writer *writer, const char *path, struct catalog *catalog);

/* Takes the batch's contents. `process_id` names a process whose counters it changes, or is 0. */
void scribe_submit(struct scribe *scribe, struct batch *batch, uint32_t process_id);
/* Waits while the file is far behind, which in turn holds back the traced programs. Not for the event loop. */
void scribe_wait_for_room(struct scribe *scribe);
void scribe_warn(struct scribe *scribe, uint32_t process_id, bool lost, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Asks for a commit now, and returns the ticket that scribe_has_committed takes. */
uint64_t scribe_request_commit(struct scribe *scribe);
bool scribe_has_committed(struct scribe *scribe, uint64_t ticket);
bool scribe_has_failed(struct scribe *scribe);

/* Writes what is left, marks the recording as finished, and closes it. Fails if any write did. */
bool scribe_finish(struct scribe *scribe, struct error *error);
