/* What `top` reads from a recording for one refresh of the screen. The file is closed again once it has been read. */
#pragma once

#include "analysis/reports/top_rows.h"
#include "client/output/report.h"

enum { CHART_POINTS = 120 };

/* An amount over time, summed over the snapshot's processes. Each point is the highest level in its interval. */
struct chart {
    const char *name;
    uint64_t latest;
    uint64_t points[CHART_POINTS];
};

struct refresh {
    struct report report;
    struct counter_snapshot *snapshot; /* the feed takes ownership of this */
    VECTOR(struct chart) heaps;        /* the heaps that were used, starting with malloc */
    struct chart resident;             /* RSS; or PSS, which counts shared pages once, for several processes */
    size_t process_count;
    const struct process *first_process; /* NULL until a process has connected */
    int64_t took_ms;                     /* the CPU time that reading the file took */
};

/* A NULL path means the newest recording in this folder. */
struct refresh *refresh_create(struct options *options, const char *path, struct error *error);
void refresh_destroy(struct refresh *refresh);

/* Returns a heap's chart, or NULL if no process has used that heap. */
const struct chart *refresh_find_heap(const struct refresh *refresh, const char *name);
