/* Joins a snapshot to a recording, which gives both ends of a leak: the stack that allocates, and the holder. */
#pragma once

#include "daemon/snapshots/recorded_blocks.h"
#include "snapshot/snapshot.h"

/* Fills in the `stacks` of each outermost holder. */
void holder_stacks_fill(struct snapshot *snapshot, const struct recorded_blocks *blocks);
