/* Finds the pins: the live blocks that keep an allocator or a pool from giving its free memory back to the kernel. Both
 * functions add to the series of RESIDENT_PINNED. */
#pragma once

#include "daemon/inspect/resident_log.h"
#include "daemon/inspect/scan_input.h"

/* This one also adds rows for the stacks that pin the most. */
void fragmentation_blame_allocators(struct resident_log *log, const struct scan_input *input, struct batch *rows,
                                    int64_t ms);
void fragmentation_blame_pool(struct resident_log *log, const struct accounts *accounts,
                              const struct address_space *space, uint8_t heap);
