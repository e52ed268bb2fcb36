/* The findings of a process that ran out of memory: requests that failed, and a kill by the OOM killer. */
#pragma once

#include "analysis/findings/finding.h"

bool findings_add_out_of_memory(struct finding_list *list, struct analysis *analysis, const struct process *process,
                                struct error *error);
