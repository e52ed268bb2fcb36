/* The last lines of the exit summary: how the job ended, its peak, and the top finding. */
#pragma once

#include "store/recording.h"

/* `selected` says by process id which processes the lines are about. */
void exit_findings_print(struct recording *recording, const bool *selected);
