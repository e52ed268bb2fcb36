/* The heap errors that pass the filter. */
#pragma once

#include "analysis/analysis.h"
#include "store/tables/heap_errors.h"

/* All zeros is empty. */
struct misuses {
    struct error_rows rows; /* by process, and in the order in which they were found */
    uint64_t total;         /* with their repeats */
    size_t processes;
    size_t watched[HEAP_ERRORS]; /* how many of those were watched for each kind */
};

bool misuses_gather(struct misuses *misuses, struct analysis *analysis, struct error *error);

static inline void misuses_deinit(struct misuses *misuses)
{
    error_rows_deinit(&misuses->rows);
}
