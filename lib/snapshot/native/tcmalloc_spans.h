/* The tcmalloc of gperftools, with its usual pages of 8 KiB. Its memory is in spans, each of which is free, or one
 * large block, or an array of small ones with a list of the free. A table of two levels leads from a page to its span.
 */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

void tcmalloc_spans_find(struct heap_map *map, struct memory_source *source);
