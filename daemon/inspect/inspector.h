/* Looking into the process of one image: samples of its memory now and then, and leak scans. It belongs to that image's
 * thread, and adds to its rows. */
#pragma once

#include "daemon/ingest/ingest.h"
#include "daemon/inspect/residency.h"

struct inspector {
    struct ingest *ingest;
    /* Brings the ledger up to all that the process has recorded. Fails if the records make no sense. */
    bool (*catch_up)(void *context);
    void *context;

    struct process_maps earlier;
    int64_t next_sample_ms;
    int64_t next_glance_ms;
    int64_t highest_kib; /* of anonymous memory, at any sample */
    struct residency residency;
    struct sharing sharing;
};

/* Call it as soon as the image begins, with the first fields set. */
void inspector_start(struct inspector *inspector);
void inspector_deinit(struct inspector *inspector);

void inspector_sample_if_due(struct inspector *inspector);
/* Scans a process that waits at its exit and lets it go on, or else stops it for the scan. A failure is a warning. */
void inspector_scan(struct inspector *inspector);
