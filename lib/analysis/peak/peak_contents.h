/* Which blocks a process held when it held most within a short span of time, across its heaps. */
#pragma once

#include "analysis/analysis.h"
#include "store/inspections.h"

/* It includes both its ends. */
struct peak_span {
    int64_t first_ms;
    int64_t last_ms;
};

struct held_counter_set {
    struct counter_set_key key;
    uint64_t blocks;
    uint64_t bytes;
};

/* All zeros is empty. A pool's blocks are in it and the memory that the pool took is not, so each byte is there once.
 * Stack ids are checked, and the filter is not applied. */
struct peak_contents {
    VECTOR(struct held_counter_set) counter_sets;
    int64_t ms;
    uint64_t unbacked_pools; /* a bit for each pool that is left out, since it was never seen to take memory */
    bool is_approximate;     /* they are from a moment nearby, or from another at which the heap held about as much */
};

enum effort {
    EFFORT_FULL,
    EFFORT_QUICK, /* never reads more events than take a fraction of a second */
};

bool peak_contents_find(struct peak_contents *contents, struct analysis *analysis, const struct process *process,
                        const struct timeline *timeline, struct peak_span span, enum effort effort,
                        struct error *error);
/* What was live when its recording ended. */
bool peak_contents_find_last(struct peak_contents *contents, struct analysis *analysis, const struct process *process,
                             struct error *error);
void peak_contents_deinit(struct peak_contents *contents);

struct heap_peak {
    uint64_t bytes;
    int64_t ms;
};

/* The highest point of each heap within the filter's window. `peaks` is by heap. */
bool peak_contents_find_heap_peaks(struct heap_peak *peaks, struct analysis *analysis, const struct process *process,
                                   struct error *error);
