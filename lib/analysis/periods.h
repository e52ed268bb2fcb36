/* Growth from the levels that the daemon noted, in the place of a replay. Its cost does not depend on the events. */
#pragma once

#include "analysis/growth.h"

/* Fills in the figures and the series of the process that was routed last, whose rows begin at `first_row`. The span
 * must not cut a period; see levels_align. */
bool periods_follow(struct growth *growth, const struct process *process, struct span span, size_t first_row,
                    struct error *error);
