/* The variables of a process's modules. Each is a block, so that all it keeps is charged to its name. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Adds blocks of ORIGIN_GLOBAL that cover all writable data in which a module may keep a pointer, and finishes the map.
 * Each has a type of TYPE_GLOBAL. What an allocator has claimed, such as its lists of free blocks, is left out. */
void globals_find(struct heap_map *map, struct memory_source *source);
