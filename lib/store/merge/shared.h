/* What the processes of the merged recording share: strings, binaries, addresses with their symbols, and stacks. */
#pragma once

#include "store/batch.h"
#include "store/merge/source.h"

/* All zeros is empty. */
struct shared_rows {
    struct interner strings;
    struct interner binaries;
    struct interner addresses;
    struct map stacks; /* from a node's caller and address to its id */
};

/* Fills in the source's ids, and puts the rows that no earlier source had in `batch`. */
bool shared_rows_add(struct shared_rows *shared, struct source *source, struct batch *batch, struct error *error);
void shared_rows_deinit(struct shared_rows *shared);
