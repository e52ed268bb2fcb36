/* Counts a process's counter sets again from its events, for a window of time. */
#pragma once

#include "analysis/analysis.h"

/* Visits counter sets as recording_visit_counter_sets does. Their counters cover the blocks allocated in the filter's
 * window; of these, the live ones are those that were never freed. Their peak figures are their share, older
 * blocks included, of the heap's highest point within the window. `peak_ms` gets that moment, for each heap. */
bool window_visit_counter_sets(struct analysis *analysis, const struct process *process, int64_t *peak_ms,
                               counter_set_visitor *visit, void *context, struct error *error);
