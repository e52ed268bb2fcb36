/* How the memory of each group changed while its process worked. */
#pragma once

#include "analysis/groups.h"
#include "analysis/growth/row_trends.h"
#include "analysis/growth/trend.h"

struct group_growth {
    struct span span;      /* its process's steady span; see history.h */
    struct series *series; /* NULL if nothing changed */
    struct trend trend;
    uint64_t blocks; /* at the top of its rise, or else at the end of the span, like the next */
    uint64_t bytes;
    uint64_t gained; /* by those of its counter sets that gained */
    bool can_be_judged;
};

/* Start with `groups`, which has its analysis and its grouping, and zeros.
 *
 * A row's label says whether a pool took its blocks. Its live figures are those of its group_growth, and its tier puts
 * what grows first. */
struct growth {
    struct groups *groups;
    VECTOR(struct group_growth) rows; /* by id */
    const struct history *history;    /* of the process that was added last, like the next */
    VECTOR(struct tracked_counter_set) counter_sets;
};

bool growth_add_process(struct growth *growth, const struct process *process, struct error *error);
/* Of the process that was added last, by the recording's number. Its `row` is an id plus one. Returns NULL for a
 * counter set that never held anything for long. */
const struct tracked_counter_set *growth_find_counter_set(const struct growth *growth, uint32_t number);
bool growth_add_all(struct growth *growth, struct error *error);
void growth_deinit(struct growth *growth);
