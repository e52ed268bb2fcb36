/* Copies the tables that belong to processes. The schema drives it: a column's name says how its values change.
 *
 * A table, id, time or blob that it has no rule for is an error, so that none can be dropped or copied wrongly. */
#pragma once

#include "store/merge/source.h"
#include "store/write/atomic_file.h"

/* The source's ids must have been filled in. */
bool tables_copy(struct draft *draft, const struct source *source, struct error *error);
