/* The parts of threads' stacks in which nothing is in use. They are full of stale pointers, which would hide leaks. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/graph.h"
#include "inject/hold.h"

struct dead_range {
    uint64_t start;
    uint64_t end;
    /* A stack that the program supplied is its own again once the thread is joined, and may hold other data by now. So
     * only the pointers to blocks that its threads allocated are stale there. This is their pthread_self; otherwise 0.
     */
    uint64_t only_of_self;
};

/* All zeros is empty. */
struct dead_frames {
    VECTOR(struct dead_range) ranges; /* by their starts */
    size_t passed;                    /* how many lie below the addresses that were last asked about */
    int32_t *owners;                  /* for each of the process's stacks, the id of its thread, or 0 */
};

void dead_frames_find(struct dead_frames *dead, const struct inspected *inspected, const struct areas *areas,
                      const struct graph *graph, const struct held_thread *threads, size_t thread_count);
void dead_frames_deinit(struct dead_frames *dead);

/* These two are called with addresses that never fall. The first returns the next address that need not be dead. */
uint64_t dead_frames_skip(struct dead_frames *dead, uint64_t address);
/* Clears the stale ones among the words that were read from `start` up to `end`. */
void dead_frames_clear(struct dead_frames *dead, const struct inspected *inspected, const struct graph *graph,
                       uint64_t *words, uint64_t start, uint64_t end);
