/* The very last lines of `run` and `attach`: how the job ended, its peak, and the top finding. */
#pragma once

#include "store/recording.h"

/* `selected` says by process id which processes the lines are about. */
void outcome_print(struct recording *recording, const bool *selected);
