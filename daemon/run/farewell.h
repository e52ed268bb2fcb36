/* What `run` says on standard error once the command has ended. */
#pragma once

#include <stdbool.h>

/* Waits for the daemon at the other end of `control`, with a progress line if that takes a while, and prints a summary
 * and the recording's warnings. Returns whether the daemon is going on with other processes. */
bool farewell(int control, const char *path, bool quiet);
