/* Keeps snapshots from filling a recording that has a size cap. A snapshot is cut short before it is written, so that
 * it never pushes out more than a small part of the events, and it is dropped whole when nothing else makes room. */
#pragma once

#include "store/batch.h"
#include "store/format/database.h"

/* If a snapshot takes more than `bytes` of `batch`, fills `shortened` with a copy of the batch in which that snapshot
 * lacks its least important rows and has a note that says so. Returns whether it did. */
bool snapshot_pruning_shorten(const struct batch *batch, uint64_t bytes, struct batch *shortened);
/* Replaces the batch's snapshots with warnings. Returns whether it had any. */
bool snapshot_pruning_remove(struct batch *batch);

/* Drops the snapshot that will be missed least, within the open transaction. `keeps_latest` spares the one of each
 * process that reports read by default. */
bool snapshot_pruning_drop_one(const struct database *database, bool keeps_latest, struct error *error);
