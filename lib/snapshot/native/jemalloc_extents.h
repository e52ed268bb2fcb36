/* jemalloc 5. Its memory is in extents, each of which is free, or one large block, or a slab of small ones with a
 * bitmap. Their records are apart from them, in metadata mappings, as is the radix tree that leads from a page to its
 * record. A record that is out of use may still look valid, so only those that the tree leads to are believed. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

void jemalloc_extents_find(struct heap_map *map, struct memory_source *source);
