/* Shared memory that a process has made and no longer maps. It is in nobody's RSS, but it takes memory all the same. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/resident_log.h"

void resident_segments_measure(struct resident_log *log, struct inspected *inspected, const struct areas *areas);
