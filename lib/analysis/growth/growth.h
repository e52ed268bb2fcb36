/* The trend of each row of a grouping: how its memory changed while its process worked. */
#pragma once

#include "analysis/groups.h"
#include "analysis/growth/row_trends.h"

struct group_growth {
    struct span span;      /* its process's steady state; see steady_state.h */
    struct series *series; /* NULL if nothing changed */
    struct trend trend;
    uint64_t blocks; /* the blocks and bytes at the top of its rise, or else at the end of the span */
    uint64_t bytes;
    uint64_t gained; /* the sum over its counter sets, in which those that shrank count as 0 */
    bool can_be_judged;
};

/* Set `groups`, with its analysis and its grouping, and zero the rest.
 *
 * In `groups`, a row's label says whether a pool took its blocks. Its live figures are replaced by those of its
 * group_growth, and its tier makes the rows that grow rank first. */
struct growth {
    struct groups *groups;
    VECTOR(struct group_growth) rows;      /* by the id of the group */
    const struct process_history *history; /* this and `counter_sets` are of the process added last */
    VECTOR(struct tracked_counter_set) counter_sets;
};

bool growth_add_process(struct growth *growth, const struct process *process, struct error *error);
/* Finds a counter set of the process that was added last, by the recording's number. Its `row` is the id of its group
 * plus one. Returns NULL for a counter set that the history leaves out. */
const struct tracked_counter_set *growth_find_counter_set(const struct growth *growth, uint32_t number);
bool growth_add_all(struct growth *growth, struct error *error);
void growth_deinit(struct growth *growth);
