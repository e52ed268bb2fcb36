/* Finds the blocks of glibc's malloc, from 2.28 on, by the headers of their chunks. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Adds the chunks that are in use, in all arenas and in mappings of their own, and claims as much as it could walk.
 * It also claims the arenas, whose pointers lead to free chunks. The blocks may be renumbered. */
void glibc_chunks_find(struct heap_map *map, struct memory_source *source);
