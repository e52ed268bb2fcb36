/* mimalloc 2, which free-threaded CPython has too. Its memory is in aligned segments, and each begins with a header and
 * an array of records, one for each slice. The record of a page's first slice describes the page. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

void mimalloc_segments_find(struct heap_map *map, struct memory_source *source);
