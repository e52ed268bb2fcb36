/* One heap's live bytes over time, by the module that owns them. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/steady.h"

enum { LAYER_POINTS = 480, NAMED_LAYERS = 7 };

struct layer {
    const char *module; /* NULL for all the smaller ones together */
    uint64_t bytes[LAYER_POINTS];
};

/* The span is cut into equal parts, and each point is the moment at which the heap was highest in its part. So the
 * layers add up to a real total, and no peak is missed. */
struct layers {
    bool is_coarse; /* the events were dropped, or too many, so only the ends of the periods in store/levels.h count */
    size_t points;
    int64_t ms[LAYER_POINTS]; /* where each part starts */
    size_t count;
    struct layer items[NAMED_LAYERS + 1]; /* the one that was largest first */
};

/* Of the blocks whose stacks pass the filter. `layers` starts as zeros. */
bool layers_trace(struct layers *layers, struct analysis *analysis, const struct process *process, uint32_t heap,
                  struct span span, struct error *error);
