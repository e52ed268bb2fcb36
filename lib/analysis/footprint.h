/* A process's resident memory over time, by part. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/trend.h"
#include "store/inspections.h"

struct footprint {
    const struct process *process;
    struct memory_history history;
    const struct memory_row *sample; /* the highest in the window; NULL if there is none */
    struct series series[MEMORY_PARTS];
    struct course courses[MEMORY_PARTS];
    VECTOR(struct pin_row) pins; /* by site, the heaviest first */
};

/* `footprint` starts as zeros. */
bool footprint_load(struct footprint *footprint, struct analysis *analysis, const struct process *process,
                    struct error *error);
void footprint_deinit(struct footprint *footprint);

struct tree_peak {
    int64_t ms;
    uint64_t pss;
    size_t processes;
};

/* When the processes together took most, with each shared page counted once. */
struct tree_peak footprint_find_tree_peak(const struct footprint *footprints, size_t count,
                                          const struct filter *filter);
