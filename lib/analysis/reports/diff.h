/* How the groups of one state differ from those of another. Groups are matched by name, so the two states may come from
 * different runs and builds. */
#pragma once

#include "analysis/groups.h"

enum delta { DELTA_ALLOCS, DELTA_BLOCKS, DELTA_BYTES, DELTAS };

struct diff_row {
    const struct groups *side; /* the groups that `row` is from: the later ones, if they have it */
    const struct group *row;
    int64_t deltas[DELTAS];
};

struct diff_rows {
    VECTOR(struct diff_row);
};

/* Lists what differs, the largest change either way first. With `same_run`, processes are told apart. */
void diff_rows_find(struct diff_rows *diff, const struct groups *earlier, const struct groups *later, bool same_run,
                    enum delta order);
