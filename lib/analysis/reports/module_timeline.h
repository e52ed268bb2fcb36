/* One heap's live bytes over time, by the module that owns them. */
#pragma once

#include "analysis/analysis.h"

enum { MODULE_TIMELINE_POINTS = 480, MAX_NAMED_MODULES = 7 };

struct module_series {
    const char *module; /* NULL for all the smaller ones together */
    uint64_t bytes[MODULE_TIMELINE_POINTS];
};

/* The span is cut into equal parts, and each point is the moment at which the heap was highest in its part. So the
 * modules add up to a total that really occurred, and no peak is missed. */
struct module_timeline {
    bool is_coarse; /* the events were dropped or too many, so only the ends of stored periods count */
    size_t points;
    int64_t ms[MODULE_TIMELINE_POINTS]; /* where each part starts */
    size_t count;
    struct module_series items[MAX_NAMED_MODULES + 1]; /* the module that was largest comes first */
};

/* Counts the blocks whose stacks pass the filter. `timeline` starts as zeros. */
bool module_timeline_load(struct module_timeline *timeline, struct analysis *analysis, const struct process *process,
                          uint32_t heap, struct span span, struct error *error);
