/* mimalloc 3.0 to 3.4. Its memory is in arenas, and each begins with a header and a bitmap of its free slices. A page's
 * record is at the start of the page, or from 3.3 on in an array near the header. A page that fits in no arena is a
 * mapping of its own. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

void mimalloc_arenas_find(struct heap_map *map, struct memory_source *source);
