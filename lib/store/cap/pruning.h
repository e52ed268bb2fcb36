/* Dropping the oldest events from a file. The blocks that outlive them stay, as survivors, so the events that are left
 * still begin from the true state of the heap. Each function works within the applier's transaction. */
#pragma once

#include "store/batch_executor.h"
#include "store/recording.h"

struct pruning {
    struct recording *file; /* only its path and its connection are used */
    struct applier *applier;
};

/* Drops about `bytes` of the chunks that were written first, among those that the counters include. */
bool pruning_drop_events(struct pruning pruning, uint64_t bytes, bool keeps_live, struct error *error);
/* Drops the survivors of the process that has most. */
bool pruning_drop_survivors(struct pruning pruning, struct error *error);
/* Thins out what a process has sampled over time, if it has several times `points` of it. */
bool pruning_coarsen(struct pruning pruning, uint32_t process_id, int64_t points, struct error *error);

/* Applies the batch and empties it. */
bool pruning_apply(struct pruning pruning, struct batch *batch, struct error *error);
