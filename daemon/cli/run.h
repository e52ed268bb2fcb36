/* `memtrackd run`. The process that the user started stays in the command's process group and stands in for it
 * towards the shell. The daemon is another process, which can go on recording children that outlive the command. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the status to exit with. */
int run_command(const struct options *options);
