/* What one process may take of a daemon that serves others too.
 *
 * Threads, modules, stacks and Python lines cost the daemon memory that the process itself may have long given back, so
 * nothing else would stop one that makes them without end. Live blocks do not count: the process pays for those too. */
#pragma once

#include "daemon/traced/process.h"

enum { QUOTA_DEFAULT_BYTES = 1 << 30, QUOTA_LEAST_BYTES = 1 << 20 };

/* All zeros is no limit. */
struct quota {
    uint64_t bytes;
    uint64_t files; /* the daemon keeps a descriptor for the file of each module */
};

struct quota quota_make(uint64_t bytes);
/* Fails if the process has passed the quota, and says with what, and what to do. */
bool quota_check(struct quota quota, const struct traced_process *process, uint64_t counter_sets, struct error *error);
