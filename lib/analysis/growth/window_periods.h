/* Works out periods like the stored ones from the events. A window may need finer periods than the file has. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/work_clock.h"
#include "store/tables/usage_levels.h"

/* Visits one period for all that came before the span, and then up to PERIODS_PER_LIFE within it. */
bool window_periods_visit(struct analysis *analysis, const struct process *process, size_t counter_set_count,
                          struct span span, period_visitor *visit, void *context, struct error *error);
