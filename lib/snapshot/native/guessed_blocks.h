/* The last finder. It cuts the memory that no other has understood into pieces, where pointers lead into it. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Adds blocks of ORIGIN_GUESSED, which cover all written pages of anonymous, shared and private file regions that have
 * no claim. It claims nothing. */
void guessed_blocks_find(struct heap_map *map, struct memory_source *source);
