/* Processes and their binaries hold descriptors for long. They leave the last few alone, so that the daemon can still
 * write the file, look into /proc, and hear a visitor in order to turn it away. */
#pragma once

#include <stdbool.h>

#define HEADROOM_ADVICE "memtrackd ran out of descriptors; raise its limit with ulimit -n"

enum { HEADROOM_DESCRIPTORS = 16 };

/* Whether about that many more descriptors can be opened. */
bool headroom_has_descriptors(unsigned count);
