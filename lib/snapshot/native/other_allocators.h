/* Finds blocks in the anonymous memory that neither CPython's pools nor glibc's malloc have claimed. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Adds the blocks of the allocators whose records it can read, and claims their memory. */
void other_allocators_find(struct heap_map *map, struct memory_source *source);
