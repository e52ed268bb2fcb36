/* Reading the memory of a process that stands still, in one pass by address, into a graph of its pointers. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/graph.h"
#include "inject/hold.h"

struct sweep_findings {
    bool has_blocks_in_roots; /* the allocator's memory could not all be told from the roots */
};

struct sweep_findings sweep_process(struct graph *graph, struct inspected *inspected, struct areas *areas,
                                    const struct held_thread *threads, size_t thread_count);
