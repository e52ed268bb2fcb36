/* Gathers the heap errors that pass the filter, for `memtrack errors`. */
#pragma once

#include "analysis/analysis.h"
#include "store/tables/error_rows.h"

/* All zeros is empty. */
struct error_summary {
    struct error_rows rows; /* by process, and in the order in which they were found */
    uint64_t total;         /* how many errors there were, counting repeats */
    size_t processes;
    size_t watched[HEAP_ERRORS]; /* by kind: how many of the processes were watched for it */
};

bool error_summary_gather(struct error_summary *summary, struct analysis *analysis, struct error *error);

static inline void error_summary_deinit(struct error_summary *summary)
{
    error_rows_deinit(&summary->rows);
}
