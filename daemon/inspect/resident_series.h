/* The measurements that a sample of resident memory is made of. Each adds its series to the log. */
#pragma once

#include "daemon/inspect/resident_log.h"
#include "daemon/inspect/scan_input.h"

/* The resident bytes of one heap. */
struct resident_heap {
    uint64_t own_blocks;    /* the live blocks that the program uses */
    uint64_t pooled_blocks; /* the live blocks that pools took */
    uint64_t free;
};

/* How much of each heap is resident: its live blocks, by stack where that matters, and the free memory beside them. The
 * result is by heap; the caller frees it. */
struct resident_heap *resident_heaps_measure(struct resident_log *log, struct accounts *accounts,
                                             const struct address_space *space);

/* Shared memory that a process has made and no longer maps. It is in nobody's RSS, but it takes memory all the same. */
void resident_segments_measure(struct resident_log *log, struct traced_process *process,
                               const struct address_space *space);

/* The names of the types of the Python objects that each stack has allocated, from a random few. The process runs
 * meanwhile, so a block that makes no sense is skipped. */
void object_types_measure(struct resident_log *log, const struct accounts *accounts, const struct address_space *space);

/* Both find the pins: the live blocks that keep an allocator or a pool from giving its free memory back to the kernel.
 * The first also adds rows for the stacks that pin the most. */
void fragmentation_blame_allocators(struct resident_log *log, const struct scan_input *input, struct batch *rows,
                                    int64_t ms);
void fragmentation_blame_pool(struct resident_log *log, const struct accounts *accounts,
                              const struct address_space *space, uint8_t heap);

/* Takes up to `bytes` out of an amount, and returns how many it could. */
static inline uint64_t take_bytes(uint64_t *amount, uint64_t bytes)
{
    bytes = MIN(bytes, *amount);
    *amount -= bytes;
    return bytes;
}
