/* `memtrackd serve`: the daemon itself, in the foreground. */
#pragma once

#include "daemon/cli/options.h"

/* Returns the status to exit with. */
int serve_programs(const struct options *options);
