/* How the memory of each group changed during its process's steady state. */
#pragma once

#include "analysis/groups.h"
#include "analysis/trend.h"

struct group_growth {
    struct span span;
    struct series *series; /* NULL if nothing changed */
    struct course course;
    uint64_t blocks; /* held now, during the replay; like the next */
    uint64_t bytes;
    uint64_t gained;  /* by those of its tallies that gained */
    uint64_t doubt;   /* a rise that the series may show by chance, since it is only a bound; see periods.c */
    uint32_t point;   /* the latest in the series */
    bool late_allocs; /* it still allocated in the second half */
};

struct tally_growth {
    uint32_t row; /* its id plus one, or 0 if the filter stops it */
    uint64_t blocks;
    uint64_t bytes; /* at the end of the span */
    uint64_t first_blocks;
    uint64_t first_bytes;
};

/* Start with `groups`, which has its analysis and its grouping, and zeros.
 *
 * A row's label says whether a pool took its blocks. Its live figures are those at the end of the span, and its tier
 * puts what grows first. */
struct growth {
    struct groups *groups;
    VECTOR(struct group_growth) rows;    /* by id */
    VECTOR(struct tally_growth) tallies; /* of the process that was added last */
};

bool growth_add_process(struct growth *growth, const struct process *process, struct error *error);
bool growth_add_all(struct growth *growth, struct error *error);
void growth_deinit(struct growth *growth);
