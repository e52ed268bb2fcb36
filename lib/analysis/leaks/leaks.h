/* Each live block's verdict, from the scan and from growth, added up by group. */
#pragma once

#include "analysis/groups.h"
#include "analysis/leaks/suppressions.h"
#include "store/inspections.h"

/* A row's label is its verdict and these. */
enum { LEAK_VERDICT_MASK = 7, LEAK_POOLED = 8, LEAK_SUPPRESSED = 16 };

struct amount {
    uint64_t blocks;
    uint64_t bytes;
};

/* For holders.h. */
struct kept_scan {
    const struct process *process;
    struct scan scan;
    struct counter_set_keys keys;
    uint32_t *rows; /* by block: the id of its row plus one, or 0 */
};

/* Start with the first three fields, and zeros. The totals of all heaps leave out what pools took, which would count
 * twice. */
struct leaks {
    struct groups *groups;
    struct suppressions *suppressions;
    bool keeps_scans;

    struct amount totals[VERDICTS]; /* of what is not suppressed */
    struct amount suppressed;
    uint64_t bytes_per_second;
    uint64_t scanned_growing_bytes; /* the rest of what grows was freed before the scan, or came after it */
    struct amount of_ended_threads;
    size_t ended_threads;
    size_t scanned_processes;
    size_t unscanned_processes;  /* apart from images that an exec replaced */
    int64_t oldest_live_scan_ms; /* or 0 */
    VECTOR(struct kept_scan) scans;
};

bool leaks_add_all(struct leaks *leaks, struct error *error);
void leaks_deinit(struct leaks *leaks);

/* By block. What only a suppressed block points to is suppressed too. It also checks the blocks' counter sets, and
 * returns NULL if one makes no sense. The caller frees the result. */
bool *leaks_find_suppressed(const struct scan *scan, const struct counter_set_keys *keys, struct analysis *analysis,
                            struct suppressions *suppressions, struct error *error);

static inline bool leak_is_in_window(const struct filter *filter, const struct scanned_block *block)
{
    return !filter->windowed || (block->allocated_ms >= filter->from_ms && block->allocated_ms < filter->to_ms);
}

static inline enum verdict leak_verdict(const struct group *row)
{
    return row->label & LEAK_VERDICT_MASK;
}

static inline bool verdict_is_finding(enum verdict verdict)
{
    return verdict == VERDICT_LOST || verdict == VERDICT_INDIRECT || verdict == VERDICT_GROWING;
}

/* Whether `leaks --scan` would find a process to scan among those that pass the filter. */
bool leaks_can_scan(const struct analysis *analysis);
