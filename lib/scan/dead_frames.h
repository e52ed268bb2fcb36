/* The parts of threads' stacks in which nothing is in use. They are full of stale pointers, which would hide leaks. */
#pragma once

#include "scan/address_space.h"
#include "scan/graph.h"

struct dead_range {
    uint64_t start;
    uint64_t end;
    /* A stack that the program supplied is its own again once the thread is joined, and may hold other data by now. So
     * only pointers to the blocks of the thread with this pthread_self are stale there. It is 0 for other stacks. */
    uint64_t only_of_self;
};

struct dead_frames {
    const struct graph *graph;
    VECTOR(struct dead_range) ranges; /* sorted by their starts */
    size_t passed;                    /* how many of them lie below the address that was last asked about */
    int32_t *tids;                    /* for each of the address space's stacks, the id of its thread, or 0 */
};

void dead_frames_init(struct dead_frames *dead, const struct scan_target *target, const struct address_space *space,
                      const struct graph *graph);
void dead_frames_deinit(struct dead_frames *dead);

/* The addresses that these two are given must never fall. This one returns the next address that may be in use. */
uint64_t dead_frames_skip(struct dead_frames *dead, uint64_t address);
/* Clears the stale words among those that were read from `start` up to `end`. */
void dead_frames_clear(struct dead_frames *dead, uint64_t *words, uint64_t start, uint64_t end);
