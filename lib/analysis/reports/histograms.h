/* The sizes and lifetimes of the blocks that were allocated in the filter's window. */
#pragma once

#include "analysis/analysis.h"

/* Class N holds the lifetimes below 10^N ms. The last two hold all longer ones, and the blocks still live. */
enum { LIFETIME_CLASSES = 9, LIFETIME_LONGEST = LIFETIME_CLASSES - 2, LIFETIME_UNENDED = LIFETIME_CLASSES - 1 };

struct histograms {
    /* With no window, and events that were dropped or are too many, the counter sets are used instead. Class 0 then has
     * the short-lived blocks and LIFETIME_LONGEST all others that were freed, and neither has bytes. */
    bool is_coarse;
    struct amount sizes[SIZE_CLASSES];
    struct amount lifetimes[LIFETIME_CLASSES];
};

/* Counts one heap's blocks whose stacks pass the filter. `histograms` starts as zeros. */
bool histograms_count(struct histograms *histograms, struct analysis *analysis, const struct process *process,
                      uint32_t heap, struct error *error);
