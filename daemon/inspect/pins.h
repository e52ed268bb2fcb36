/* Which live blocks keep an allocator or a pool from giving its free memory back. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/resident_log.h"

/* Adds the pins in allocators' memory to the image's rows, and to the log by heap. */
void pins_find_in_allocators(struct resident_log *log, struct inspected *inspected, const struct areas *areas,
                             int64_t ms);
/* Adds those in the mappings of one pool to the log. */
void pins_find_in_pool(struct resident_log *log, const struct accounts *accounts, const struct areas *areas,
                       uint8_t heap);
