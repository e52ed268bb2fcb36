/* A process's steady state is the span between the end of its start-up and the start of its tear-down. Charts and
 * tables of the whole run show that span; no verdict depends on it. */
#pragma once

#include "analysis/growth/work_clock.h"
#include "store/tables/memory_history.h"

/* When the first imports were over. */
int64_t steady_state_find_start(const struct work_clock *clock);
/* When tear-down began, for a process that has exited; or else the end of `life`. Time after `finished_ms`
 * may be a wait for a snapshot, so it does not count as a rest. */
int64_t steady_state_find_end(const struct timeline *timeline, const struct process *process, struct span life,
                              int64_t finished_ms);
