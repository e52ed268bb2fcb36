/* The way of one process image's records: from its source into rings, through the decoder into the accounts, and from
 * there to the writer as batches of rows. Nothing flows back, apart from the replies that the source sends to the
 * process. All of it belongs to the image's thread. */
#pragma once

#include "daemon/decode/decoder.h"

/* What all the images of a recording share. */
struct services {
    struct stack_table *stack_table;
    struct planner *planner;
    struct writer *writer;
    struct launches *launches;
    struct snapshot_gate *snapshot_gate;
};

struct pipeline {
    struct source *source;
    enum wire_clock clock;
    struct rings rings;
    struct decoder *decoder;
    struct traced_process process;
    struct accounts accounts;
    struct heap_errors errors;
    struct batch rows; /* for the next save */
    struct writer *writer;
    bool is_corrupt;         /* a record made no sense, so nothing more is read */
    bool sites_were_updated; /* see pipeline_update_sites_early */
    bool saved_gave_up;      /* the source's `gave_up`, as of the latest save */
};

/* The pipeline must stay where it is. It does not take the source. */
void pipeline_init(struct pipeline *pipeline, const struct services *services, struct source *source,
                   enum wire_clock clock, struct process_row row);
void pipeline_deinit(struct pipeline *pipeline);

/* Copies what has arrived into the rings. Returns whether that was all, so that there is no need to read again now. */
bool pipeline_read(struct pipeline *pipeline);
/* Decodes the records in the rings that are stamped up to `last_stamp`. */
void pipeline_decode(struct pipeline *pipeline, uint64_t last_stamp);
/* Picks up which threads have ended, and the names that threads were given after their first record. */
void pipeline_review_threads(struct pipeline *pipeline);

bool pipeline_has_unsaved(const struct pipeline *pipeline);
/* Hands the writer all that has changed. */
void pipeline_save(struct pipeline *pipeline);
/* Hands the writer the events and the timeline, if many have piled up since the last save. */
void pipeline_save_history(struct pipeline *pipeline);
/* The counters of an exiting process are usually final, so the table `sites` can be worked out during its scan. */
void pipeline_update_sites_early(struct pipeline *pipeline);

/* Warns that the recording of the process ends here. `reason` follows "tracing stopped after 1.0 s, ". */
void pipeline_warn_of_stop(struct pipeline *pipeline, const char *reason);
