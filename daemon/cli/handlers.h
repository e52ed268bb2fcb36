/* The functions that carry out memtrackd's actions. Each returns the status to exit with. */
#pragma once

#include "daemon/cli/options.h"

int run_command(const struct options *options);
int serve_programs(const struct options *options);
int attach_to_process(const struct options *options);
int detach_from_process(const struct options *options);
