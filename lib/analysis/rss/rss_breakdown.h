/* A process's resident memory over time, split into the parts that `memtrack rss` shows, with the trend of each. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/trend.h"
#include "store/tables/memory_history.h"

struct rss_breakdown {
    const struct process *process;
    struct memory_history history;
    /* These three samples lie in the window, and are NULL if none does. Samples from the tear-down are left out, unless
     * the process used far more then. */
    const struct memory_row *sample; /* the latest of those with about the highest RSS */
    const struct memory_row *last;
    const struct memory_row *most_free; /* `sample` or `last`, whichever has more that the allocator keeps free */
    int64_t end_ms;                     /* later samples are tear-down */
    int64_t finished_ms;                /* see struct process_history */
    uint64_t peak_rss;                  /* in the window, tearing down included */
    struct work_clock clock;
    struct series series[MEMORY_PARTS];
    struct trend trends[MEMORY_PARTS];
    VECTOR(struct pin_row) pins; /* as of `most_free`, added up by site, the heaviest first */
};

/* `breakdown` starts as zeros. */
bool rss_breakdown_load(struct rss_breakdown *breakdown, struct analysis *analysis, const struct process *process,
                        struct error *error);
void rss_breakdown_deinit(struct rss_breakdown *breakdown);

struct sampled_amount {
    int64_t ms;
    uint64_t bytes;
};

/* Judges the trend of any sampled amount as the parts are judged: within the window, and without what imports added. */
struct trend rss_breakdown_judge(const struct rss_breakdown *breakdown, const struct sampled_amount *samples,
                                 size_t count);
/* Says what a part is, in a few words. */
const char *rss_breakdown_describe_part(const struct rss_breakdown *breakdown, enum memory_part part);

struct tree_peak {
    int64_t ms;
    uint64_t pss;
    size_t processes;
};

/* Finds when the processes together had most, by their summed PSS, in which each shared page counts once. */
struct tree_peak rss_find_tree_peak(const struct rss_breakdown *breakdowns, size_t count, const struct filter *filter);
