/* Processes and their binaries hold descriptors for long. They leave the last few alone, so that the daemon can still
 * write the file, look into /proc, and hear a pending connection in order to turn it away. */
#pragma once

#include <stdbool.h>

#define SPARE_DESCRIPTORS_ADVICE "memtrackd ran out of descriptors; raise its limit with ulimit -n"

enum { SPARE_DESCRIPTORS = 16 };

/* Whether about that many more descriptors can be opened. */
bool spare_descriptors_are_free(unsigned count);
