/* A process's resident memory over time, by part. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/series.h"
#include "store/inspections.h"

struct footprint {
    const struct process *process;
    struct memory_history history;
    /* These lie in the window, and are NULL if none does. Tearing down is left out, unless it takes far more. */
    const struct memory_row *sample; /* the highest */
    const struct memory_row *last;
    const struct memory_row *idlest; /* of those two, the one in which the allocator keeps more free */
    int64_t end_ms;                  /* of the samples that count */
    uint64_t peak_rss;               /* in the window, tearing down included */
    struct activity activity;
    struct series series[MEMORY_PARTS];
    struct course courses[MEMORY_PARTS];
    VECTOR(struct pin_row) pins; /* at or before `idlest`; by site, the heaviest first */
};

/* `footprint` starts as zeros. */
bool footprint_load(struct footprint *footprint, struct analysis *analysis, const struct process *process,
                    struct error *error);
void footprint_deinit(struct footprint *footprint);

struct sampled_amount {
    int64_t ms;
    uint64_t bytes;
};

/* Judges any amount that was sampled, as the parts are: within the window, and without what came with imports. */
struct course footprint_judge(const struct footprint *footprint, const struct sampled_amount *samples, size_t count);
/* In a few words. */
const char *footprint_describe_part(const struct footprint *footprint, enum memory_part part);

struct tree_peak {
    int64_t ms;
    uint64_t pss;
    size_t processes;
};

/* When the processes together took most, with each shared page counted once. */
struct tree_peak footprint_find_tree_peak(const struct footprint *footprints, size_t count,
                                          const struct filter *filter);
