/* How much of each heap is resident: its live blocks, by stack where that matters, and the free memory beside them. */
#pragma once

#include "daemon/inspect/resident_log.h"
#include "scan/address_space.h"

/* The resident bytes of one heap. */
struct resident_heap {
    uint64_t own_blocks;    /* the live blocks that the program uses */
    uint64_t pooled_blocks; /* the live blocks that pools took */
    uint64_t free;
};

/* Adds the series of blocks, of mappings and of free memory to the log. The result is by heap; the caller frees it. */
struct resident_heap *resident_heaps_measure(struct resident_log *log, struct accounts *accounts,
                                             const struct address_space *space);

/* Takes up to `bytes` out of an amount, and returns how many it could. */
static inline uint64_t take_bytes(uint64_t *amount, uint64_t bytes)
{
    bytes = MIN(bytes, *amount);
    *amount -= bytes;
    return bytes;
}
