/* Loads a process's history from the recording. The analysis caches the one that was loaded last. */
#pragma once

#include "analysis/analysis.h"

/* The history within the filter's window. It stays valid until another process or window is asked about. */
const struct process_history *history_find(struct analysis *analysis, const struct process *process,
                                           struct error *error);
/* The steady state of the process's whole life, whatever the filter's window is. See steady_state.h. */
bool history_find_steady_state(struct span *span, struct analysis *analysis, const struct process *process,
                               struct error *error);
