/* Copies the tables that belong to processes. The schema drives it: a column's name says how its values change.
 *
 * A table, id, time or blob that it has no rule for is an error, so that none can be dropped or copied wrongly. */
#pragma once

#include "store/merge/source.h"

/* shared_rows_add must have filled in the source's ids. */
bool table_copy_all(const struct database *merged, const struct source *source, struct error *error);
