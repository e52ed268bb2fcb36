/* Where a process's work lies between its start-up and its tearing down. Charts and tables of the whole run show that
 * span; no verdict depends on it. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/work_clock.h"
#include "store/inspections.h"

/* When the first imports were over. */
int64_t steady_state_find_start(const struct work_clock *clock);
/* When tear-down began, for a process that has exited; or else the end of `life`. */
int64_t steady_state_find_end(const struct timeline *timeline, const struct process *process, struct span life);

/* Both ends, whatever the filter's window. */
bool steady_state_find(struct span *span, struct analysis *analysis, const struct process *process,
                       struct error *error);
