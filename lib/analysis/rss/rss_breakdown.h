/* A process's resident memory over time, by part. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/trend.h"
#include "store/inspections.h"

struct rss_breakdown {
    const struct process *process;
    struct memory_history history;
    /* These lie in the window, and are NULL if none does. Tearing down is left out, unless it takes far more. */
    const struct memory_row *sample; /* the highest */
    const struct memory_row *last;
    const struct memory_row *most_free; /* of those two, the one in which the allocator keeps more free */
    int64_t end_ms;                     /* of the samples that count */
    uint64_t peak_rss;                  /* in the window, tearing down included */
    struct work_clock clock;
    struct series series[MEMORY_PARTS];
    struct trend trends[MEMORY_PARTS];
    VECTOR(struct pin_row) pins; /* at or before `idlest`; by site, the heaviest first */
};

/* `footprint` starts as zeros. */
bool rss_breakdown_load(struct rss_breakdown *breakdown, struct analysis *analysis, const struct process *process,
                        struct error *error);
void rss_breakdown_deinit(struct rss_breakdown *breakdown);

struct sampled_amount {
    int64_t ms;
    uint64_t bytes;
};

/* Judges any amount that was sampled, as the parts are: within the window, and without what came with imports. */
struct trend rss_breakdown_judge(const struct rss_breakdown *breakdown, const struct sampled_amount *samples,
                                 size_t count);
/* In a few words. */
const char *rss_breakdown_describe_part(const struct rss_breakdown *breakdown, enum memory_part part);

struct tree_peak {
    int64_t ms;
    uint64_t pss;
    size_t processes;
};

/* When the processes together took most, with each shared page counted once. */
struct tree_peak rss_find_tree_peak(const struct rss_breakdown *breakdowns, size_t count, const struct filter *filter);
