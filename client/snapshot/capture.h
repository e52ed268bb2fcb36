/* Takes snapshots in this process, and gathers the rows of an ordinary recording that holds them. Each process that was
 * read has its command line, one snapshot and one sample of its resident memory. */
#pragma once

#include "base/error.h"
#include "snapshot/source/memory_source.h"
#include "store/batch.h"

struct capture {
    struct batch rows;
    uint32_t processes;
    int64_t started_ms; /* on the monotonic clock */
    int64_t started_unix_ms;
    const char *host; /* NULL for a core file, which may be from another machine */
};

void capture_init(struct capture *capture);
void capture_deinit(struct capture *capture);

/* With `stops`, the process stands still for the whole read. A failure adds no row. */
bool capture_process(struct capture *capture, int32_t pid, bool stops, struct error *error);
bool capture_core(struct capture *capture, struct memory_source *core, struct error *error);
/* Adds the rows that close the recording. */
void capture_finish(struct capture *capture);
