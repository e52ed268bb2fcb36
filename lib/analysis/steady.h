/* Telling a process's steady state from its start-up and from its tearing down. */
#pragma once

#include "analysis/filter.h"

struct span {
    int64_t start_ms;
    int64_t end_ms; /* just after it */
};

/* An end that the filter's window gives is taken as it is. */
bool steady_find(struct span *span, struct recording *recording, const struct process *process,
                 const struct filter *filter, struct error *error);
