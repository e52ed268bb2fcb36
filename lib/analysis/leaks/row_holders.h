/* The answer to `leaks --why` that snapshots give: the variables that keep a row's blocks, as findings name them. */
#pragma once

#include "analysis/findings/findings.h"
#include "analysis/leaks/leaks.h"

/* Set `groups` and `findings`, and zero the rest. */
struct row_holders {
    const struct groups *groups;
    const struct findings *findings;
    VECTOR(struct named_holders) by_row; /* in the order of the groups' rows */
};

/* Call this once the rows are ranked. A row that spans processes gets the holders of the one that has most. */
bool row_holders_find(struct row_holders *holders, struct error *error);
void row_holders_deinit(struct row_holders *holders);
