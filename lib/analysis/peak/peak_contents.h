/* Finds which blocks a process held, across all its heaps, when it held most within a short span of time. */
#pragma once

#include "analysis/analysis.h"
#include "store/tables/memory_history.h"

/* Unlike a `struct span`, this includes both its ends. */
struct peak_span {
    int64_t first_ms;
    int64_t last_ms;
};

struct held_counter_set {
    struct counter_set_key key;
    uint64_t blocks;
    uint64_t bytes;
};

/* All zeros is empty. It has a pool's blocks and not the memory that the pool took for them, so each byte counts once.
 * Stack ids have been checked, and the filter has not been applied. */
struct peak_contents {
    VECTOR(struct held_counter_set) counter_sets;
    int64_t ms;
    uint64_t unbacked_pools; /* by heap number, a bit for each pool that is left out since it never took memory */
    bool is_approximate;     /* the blocks are from a nearby moment, or from another with about as much held */
};

enum effort {
    EFFORT_FULL,
    EFFORT_QUICK, /* never reads more events than take a fraction of a second */
};

bool peak_contents_find(struct peak_contents *contents, struct analysis *analysis, const struct process *process,
                        const struct timeline *timeline, struct peak_span span, enum effort effort,
                        struct error *error);
/* The blocks that were live when the process's recording ended. */
bool peak_contents_find_last(struct peak_contents *contents, struct analysis *analysis, const struct process *process,
                             struct error *error);
void peak_contents_deinit(struct peak_contents *contents);

/* Such a pool, like OpenBLAS's, hands out the same few mappings again and again, and touches little of them. */
static inline bool heap_is_pool_of_mappings(const struct heap_row *heap)
{
    return heap->kind == HEAP_KIND_MAPPINGS && !heap->traits.holds_ranges;
}

struct heap_peak {
    uint64_t bytes;
    int64_t ms;
};

/* Finds the highest point of each heap within the filter's window. `peaks` has an item for each heap. */
bool peak_contents_find_heap_peaks(struct heap_peak *peaks, struct analysis *analysis, const struct process *process,
                                   struct error *error);
