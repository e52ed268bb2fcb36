/* Finds the ranks of a parallel job that differ from the others. Where there are no ranks, hosts are compared. */
#pragma once

#include "analysis/groups.h"

/* A rank differs when it is this far from the median of the others, and the difference is not tiny. */
enum { RANK_TOLERANCE_PERCENT = 10 };

struct odd_rank {
    int32_t rank;     /* unknown when hosts are compared */
    const char *host; /* may be NULL */
    const char *heap;
    uint64_t value;
    uint64_t usual; /* the median of the others */
};

/* All zeros is empty. */
struct rank_comparison {
    size_t count; /* how many ranks or hosts were compared; 0 if there were not several */
    bool of_hosts;
    enum figure figure;
    bool only_leaks; /* the caller may set this for groups from leaks.h, to count only what is lost or growing */
    VECTOR(struct odd_rank) odd; /* the furthest from the others first */
};

/* Does nothing unless the groups are by process. They must not have been ranked yet. A rank's figure is the sum over
 * its processes, or for a peak the highest. */
void ranks_compare(struct rank_comparison *comparison, const struct groups *groups, enum figure figure);

static inline bool figure_is_in_bytes(enum figure figure)
{
    return figure == FIGURE_BYTES || figure == FIGURE_LIVE_BYTES || figure == FIGURE_PEAK_BYTES ||
           figure == FIGURE_RATE;
}
