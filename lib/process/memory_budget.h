/* How much memory a reader of snapshots may take. It may share a cgroup or a machine with a job that is near its limit,
 * and must not be what pushes the job over. */
#pragma once

#include <stdint.h>

/* Returns half of the least of these: the machine's available memory, the room in this process's cgroup, and the room
 * under its own limits on address space and data. The other half is for the job, which goes on growing. */
uint64_t memory_budget_find(void);
