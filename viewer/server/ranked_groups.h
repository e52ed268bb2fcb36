/* The groups and stacks of one query, weighed by its measure. The table and the flame graph share the latest. */
#pragma once

#include "analysis/leaks/leaks.h"
#include "client/output/report.h"
#include "viewer/server/query.h"

/* Only a change has a negative weight. */
struct weighed_stack {
    uint32_t stack_id;
    int64_t weight;
};

/* All zeros is empty. */
struct ranked_groups {
    bool is_done;
    struct query query;    /* without its texts */
    struct groups groups;  /* for a change, as they were at the window's end */
    struct groups earlier; /* and at its start */
    int64_t exit_ms;       /* where a change ends in place of the window's end, or STORE_UNKNOWN */
    VECTOR(struct weighed_stack) stacks;
    VECTOR(const char *) warnings; /* that it added to the recording, and adds again at each use */
};

/* Does nothing if the query weighs the same as the last. The report's analysis has the query's filter. */
bool ranked_groups_update(struct ranked_groups *ranked_groups, struct report *report, const struct query *query,
                          struct error *error);
void ranked_groups_deinit(struct ranked_groups *ranked_groups);

/* Whether a row of leaks.h is one that a person should look into. */
static inline bool leak_is_finding(const struct group *row)
{
    return verdict_is_finding(leak_verdict(row)) && !(row->label & LEAK_SUPPRESSED);
}
