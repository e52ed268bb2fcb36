/* A snapshot: what a process's memory is made of, and what keeps it. It needs no recording, and prints nothing.
 *
 *     source/   reads a live process or a core file
 *     python/   finds CPython's objects, and knows what each keeps
 *     native/   finds the blocks of malloc and of other allocators, and the modules' globals
 *     graph/    joins all blocks by their references, and tells which are garbage or lost
 *     holders/  works out what each block retains, chooses the holders, and names their paths */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"
#include "store/tables/stored_snapshot.h"

/* All zeros is empty. */
struct snapshot {
    struct stored_snapshot result; /* the caller sets the row's process, number, time and reason */
    bool keeps_all_blocks;         /* the caller sets this if it will call snapshot_holder_at; it takes more memory */
    struct heap_map map;
    uint32_t *holder_of_block;
};

/* The reader takes at most about `memory_budget` bytes. If that is too little for the holders, the result has only the
 * objects, and a note that says so. It needs snapshot_deinit even after a failure. */
bool snapshot_take(struct snapshot *snapshot, struct memory_source *source, uint64_t memory_budget,
                   struct error *error);
void snapshot_deinit(struct snapshot *snapshot);

/* The number of the outermost holder that is charged with the block at an address, or 0. */
static inline uint32_t snapshot_holder_at(const struct snapshot *snapshot, uint64_t address)
{
    return snapshot->holder_of_block ? snapshot->holder_of_block[heap_map_find(&snapshot->map, address)] : 0;
}
