/* How much of each heap is resident: its live blocks, by stack where that matters, and the free memory beside them. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/resident_log.h"

/* In resident bytes. */
struct heap_residence {
    uint64_t own_blocks;
    uint64_t pooled_blocks; /* those that pools took */
    uint64_t free;
};

/* Adds the series of blocks, of mappings and of free memory to the log. The result is by heap; the caller frees it. */
struct heap_residence *resident_heaps_measure(struct resident_log *log, struct accounts *accounts,
                                              const struct areas *areas);
