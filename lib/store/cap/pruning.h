/* Takes data out of a recording that has reached its size cap. Each function works within the open transaction of the
 * executor's database.
 *
 * Events are dropped from the oldest on. The blocks that outlive them stay in the file, as survivors, so the events
 * that are left still begin from the true state of the heap. */
#pragma once

#include "store/batch_executor.h"

/* Drops about `bytes` of the chunks that were written first, among those that the counters include. */
bool pruning_drop_events(struct batch_executor *executor, uint64_t bytes, bool keeps_survivors, struct error *error);
/* Drops the survivors of the process that has most. */
bool pruning_drop_survivors(struct batch_executor *executor, struct error *error);
/* Thins out a process's samples over time, in each table where it has several times `points` of them. */
bool pruning_coarsen(struct batch_executor *executor, uint32_t process_id, int64_t points, struct error *error);
