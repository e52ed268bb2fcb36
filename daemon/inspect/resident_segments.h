/* Shared memory that a process has made and no longer maps. It is in nobody's RSS, but it takes memory all the same. */
#pragma once

#include "daemon/inspect/resident_log.h"
#include "daemon/traced/process.h"
#include "scan/address_space.h"

void resident_segments_measure(struct resident_log *log, struct traced_process *process,
                               const struct address_space *space);
