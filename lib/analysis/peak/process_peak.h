/* A process's one peak: the moment of its highest resident memory, and the lines that held it, across all heaps.
 *
 * Three sources are combined. The samples of resident memory may miss a spike. The kernel's high-water mark misses no
 * spike, but says nothing of one below an earlier peak. The heaps' peaks are exact, but include untouched memory. */
#pragma once

#include "analysis/peak/peak_lines.h"
#include "store/tables/oom_history.h"

/* All zeros is empty. */
struct process_peak {
    const struct process *process;
    uint64_t rss;
    uint64_t inherited; /* the part that a forked child still shared with its parent */
    bool is_estimate;   /* the figure was worked out from a heap's peak, rather than measured */
    int64_t highest_ms;
    /* The moment that the lines describe, and its RSS. That is when most was in use, which is also when RSS was highest
     * unless memory that had been freed made another moment higher still. */
    struct peak_span span;
    uint64_t moment_rss;

    /* process_peak_explain fills in the rest. */
    bool is_explained;
    int64_t ms;
    uint64_t unbacked_pools; /* this and `is_approximate` are copied from struct peak_contents */
    bool is_approximate;
    struct peak_lines lines;
};

struct process_peaks {
    VECTOR(struct process_peak);
};

/* Finds the peak within the filter's window. Without a window it reads no events. */
bool process_peak_find(struct process_peak *peak, struct analysis *analysis, const struct process *process,
                       struct error *error);
bool process_peak_explain(struct process_peak *peak, struct analysis *analysis, enum effort effort,
                          struct error *error);
/* Finds and explains the last moment of a process that was killed, in the place of its highest. */
bool process_peak_find_last(struct process_peak *peak, struct analysis *analysis, const struct process *process,
                            const struct kill_row *kill, struct error *error);
void process_peak_deinit(struct process_peak *peak);

/* Two figures of resident memory count as equal if they differ by no more than this. */
uint64_t process_peak_find_slack(uint64_t rss);
/* The bytes of an explained peak that --fail-on-peak tests: all but code, mapped files and the tracer's own memory.
 * With a filter on stacks or heaps, only the lines that pass count. */
uint64_t process_peak_count_own_bytes(const struct process_peak *peak, const struct filter *filter);

/* Finds the peak of each process that passes the filter. The largest comes first, not counting what each inherited. */
bool process_peaks_find(struct process_peaks *peaks, struct analysis *analysis, struct error *error);
void process_peaks_deinit(struct process_peaks *peaks);
