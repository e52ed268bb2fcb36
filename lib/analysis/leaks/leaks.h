/* Gives each live block a verdict, from the scan and its site's trend, and adds them up by group and verdict. */
#pragma once

#include "analysis/groups.h"
#include "analysis/leaks/suppressions.h"
#include "store/tables/stored_scan.h"

/* A row's label is its verdict, combined with these flags. */
enum { LEAK_VERDICT_MASK = 7, LEAK_POOLED = 8, LEAK_SUPPRESSED = 16 };

/* A scan that is kept for reference_chain.h. */
struct kept_scan {
    const struct process *process;
    struct stored_scan scan;
    struct counter_set_keys keys;
    uint32_t *rows; /* by block: the id of its row plus one, or 0 */
};

/* Set `groups`, `suppressions` and `keeps_scans`, and zero the rest. Unless the filter names one heap, the totals leave
 * out what pools took, which would count twice. */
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
    size_t unscanned_processes;  /* see leaks_needs_scan */
    int64_t oldest_live_scan_ms; /* of the scans of running processes; 0 if there are none */
    VECTOR(struct kept_scan) scans;
};

bool leaks_add_all(struct leaks *leaks, struct error *error);
void leaks_deinit(struct leaks *leaks);

/* Says for each block of a scan whether it is suppressed. What only a suppressed block points to is suppressed too.
 * Returns NULL if a block's counter set makes no sense. The caller frees the result. */
bool *leaks_find_suppressed(const struct stored_scan *scan, const struct counter_set_keys *keys,
                            struct analysis *analysis, struct suppressions *suppressions, struct error *error);

/* An image that an exec replaced cannot be scanned, and its memory is gone, so it is not reported as unscanned. */
static inline bool leaks_needs_scan(const struct process *process)
{
    return process->row.ending != ENDED_BY_EXEC;
}

static inline enum verdict leak_verdict(const struct group *row)
{
    return row->label & LEAK_VERDICT_MASK;
}

static inline bool verdict_is_finding(enum verdict verdict)
{
    return verdict == VERDICT_LOST || verdict == VERDICT_INDIRECT || verdict == VERDICT_GROWING;
}

/* Whether to suggest `leaks --scan`: it would find a process to scan among those that pass the filter. */
bool leaks_can_scan(const struct analysis *analysis);
