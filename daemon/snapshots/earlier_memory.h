/* The memory that a process had before its attach or its fork, which `rss` calls earlier. The recording knows nothing
 * of it, but a snapshot can tell how much is live and how much is free. */
#pragma once

#include "daemon/snapshots/recorded_blocks.h"
#include "scan/address_space.h"
#include "snapshot/snapshot.h"

struct earlier_range {
    uint64_t start;
    uint64_t end;
};

/* All zeros is empty. */
struct earlier_memory {
    VECTOR(struct earlier_range); /* sorted by address */
};

void earlier_memory_find(struct earlier_memory *earlier, const struct address_space *space);
/* Sets the snapshot's `earlier_live_bytes` and `earlier_free_bytes`. */
void earlier_memory_split(const struct earlier_memory *earlier, struct snapshot *snapshot,
                          const struct memory_source *source, const struct recorded_blocks *blocks);
