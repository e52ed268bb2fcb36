/* The groups and stacks of one query, each with its weight by the query's measure. The session caches the latest, since
 * the table and the flame graph both need it. */
#pragma once

#include "client/output/report.h"
#include "viewer/server/query.h"

/* A weight is negative only for the measure `change`. */
struct measured_stack {
    uint32_t stack_id;
    int64_t weight;
};

/* All zeros is empty. */
struct measurement {
    bool is_done;
    struct query query;    /* without `focus` and `search`, whose texts end with the request */
    struct groups groups;  /* for a change, as they were at the window's end */
    struct groups earlier; /* for a change, as they were at the window's start */
    int64_t exit_ms;       /* where a change ends in place of the window's end, or STORE_UNKNOWN */
    VECTOR(struct measured_stack) stacks;
    VECTOR(const char *) warnings; /* those that the query raised, which are raised again at each use */
};

/* Does nothing if the query has the same heap, window, measure and grouping as the last. The report's analysis has the
 * query's filter. */
bool measurement_update(struct measurement *measurement, struct report *report, const struct query *query,
                        struct error *error);
void measurement_deinit(struct measurement *measurement);
