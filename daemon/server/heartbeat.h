/* The thread that tells every traced process that the daemon is alive. It does nothing else, and takes no lock that is
 * held across slow work, so that a daemon which is sorting, planning or waiting for its disk is not taken for dead. */
#pragma once

#include "daemon/decode/source.h"

struct heartbeat;

/* Returns NULL if the thread cannot be started. It runs until the daemon ends. */
struct heartbeat *heartbeat_start(void);
/* The first beat is sent at once. */
void heartbeat_add(struct heartbeat *heartbeat, struct source *source);
/* After this, the thread no longer touches the source. */
void heartbeat_remove(struct heartbeat *heartbeat, const struct source *source);
