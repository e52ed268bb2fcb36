/* What snapshots say of memory that no recorded stack explains: in a process that was attached to, or never traced.
 *
 * A holder that gained between two snapshots is a finding. One that is merely large is not, since it may be a model or
 * a table that is meant to stay. But it is the likely answer for someone who came late, so a sentence names it. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/rss/rss_breakdown.h"

static inline bool process_has_earlier_memory(const struct process *process)
{
    return process->row.origin == STARTED_BY_ATTACH || process->row.origin == STARTED_BY_SNAPSHOT;
}

/* Adds a finding for each holder that gained such memory, unless one of those from `first` on already names it. */
void findings_add_unrecorded_growth(struct finding_list *list, size_t first, const struct snapshot_series *series,
                                    const struct filter *filter);

/* All zeros means that no process has much of it. */
struct earlier_memory {
    const struct process *process;
    uint64_t bytes;
    uint64_t free_bytes; /* what allocators keep unused, if that is a part of the answer */
    bool has_snapshot;
    struct named_holders holders;
};

/* Makes `most` that of the series' process, if that has much and more than the one so far. */
void earlier_memory_consider(struct earlier_memory *most, const struct snapshot_series *series,
                             const struct rss_breakdown *breakdown, const struct filter *filter);

/* The caller frees these texts. The second stands in the place of findings. */
char *earlier_memory_describe(const struct earlier_memory *earlier, const struct analysis *analysis);
char *earlier_memory_give_verdict(const struct earlier_memory *earlier, const struct analysis *analysis,
                                  bool is_too_early);
