/* Searching the memory that no finder has claimed yet, without reading the pages that were never written. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Returns the first address from `start` on that is in a page in use, or `end`. A file's page that a private mapping
 * has only read is the file's memory, and not the program's. */
uint64_t region_next_written(const struct memory_source *source, const struct source_region *region, uint64_t start,
                             uint64_t end);
/* Returns where the part of a range that is in such pages ends, or `start` if there is none. */
uint64_t region_written_end(const struct memory_source *source, const struct source_region *region, uint64_t start,
                            uint64_t end);

/* Looks for an allocator's header at an address. Returns the end of all that the header accounts for, or 0. */
typedef uint64_t header_probe(void *context, uint64_t address);

/* Probes each multiple of `alignment` that is in a written, anonymous page with no claim, in rising order. It leaves
 * out what an earlier probe has accounted for. */
void unclaimed_memory_probe(const struct heap_map *map, const struct memory_source *source, uint64_t alignment,
                            header_probe *probe, void *context);
