/* Fills the plain `sites` table, so that the stock sqlite3 shell gives the same sites as `memtrack`. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* Adds to `batch` the changes that replace the sites of the given processes. */
bool site_table_fill(struct recording *recording, const uint32_t *process_ids, size_t count, struct batch *batch,
                     struct error *error);
