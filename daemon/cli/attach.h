/* `memtrack attach` and `memtrack detach`. Both return the status to exit with. */
#pragma once

#include "daemon/cli/options.h"

int attach_to_process(const struct options *options);
int detach_from_process(const struct options *options);
