/* Maps the region (see wire/region.h) into this process. Every function is called with the lock held.
 *
 * The whole region would take 56 MiB of address space, which counts against the program's limits. So it is mapped in
 * segments, each when a thread first needs a ring in it. Only the first follows the header, at `session.region`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Maps a new region from `memory`, or from private memory if that is -1. It gets the addresses and the number of rings
 * of the previous region, because a fork from a signal handler may return into a half-written record. */
bool region_map_replace(int memory);
/* Makes the next region go to other addresses, and leaves this one mapped for good. */
void region_map_retire(void);

/* Makes sure that the ring's buffer is mapped. */
bool region_map_extend(uint32_t ring);
uint64_t *region_map_buffer(uint32_t ring);
