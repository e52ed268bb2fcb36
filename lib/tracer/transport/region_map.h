/* Where the region (see wire/region.h) lies in this process. These are called with the lock held.
 *
 * The whole would take 56 MiB of address space, which counts against the program's limits. So it is mapped in
 * segments, each when a thread first needs a ring in it. Only the first follows the header, at `session.region`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Maps a new region from `memory`, or private memory if that is -1. It has as many rings as the last one had, and
 * takes its place: a fork from a signal handler may return into a half-written record. */
bool region_map_replace(int memory);
/* Has the next region go elsewhere, and leaves this one mapped for good. */
void region_map_retire(void);

/* Makes sure that the ring's ring is mapped. */
bool region_map_extend(uint32_t ring);
uint64_t *region_map_buffer(uint32_t ring);
