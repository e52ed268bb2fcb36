/* All that `top` shows of one moment of a recording. The file is closed again once it is read. */
#pragma once

#include <time.h>

#include "analysis/reports/top_rows.h"
#include "client/output/report.h"

enum { HISTORY_POINTS = 120 };

/* The most in each equal part of the time so far, summed over the counter snapshot's processes. */
struct history {
    const char *name;
    uint64_t latest;
    uint64_t points[HISTORY_POINTS];
};

struct reading {
    struct report report;
    struct counter_snapshot *counter_snapshot; /* a feed takes this over */
    VECTOR(struct history) heaps;              /* those that were used, starting with malloc */
    struct history resident;                   /* RSS; or PSS, which counts shared pages once, for several processes */
    size_t process_count;
    const struct process *first_process; /* or NULL */
    int64_t took_ms;                     /* of CPU time */
};

/* A NULL path means the newest recording in this folder. */
struct reading *reading_create(struct options *options, const char *path, struct error *error);
void reading_destroy(struct reading *reading);

/* NULL if no process has used that heap. */
const struct history *reading_find_heap(const struct reading *reading, const char *name);

int64_t clock_ms(clockid_t clock);
