/* The last finder. It cuts the memory that no other has understood into pieces, where pointers lead into it.
 *
 * A program keeps a block by a pointer to its start, so a piece from one pointer's target to the next is about one
 * block. It is too long by any free memory that follows, and too short if some pointer leads into its middle. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Adds blocks of ORIGIN_GUESSED, which cover all written pages of anonymous and private file regions that have no
 * claim. A shared region that the program can write is one block, and is marked as data. It claims nothing. */
void guessed_blocks_find(struct heap_map *map, struct memory_source *source);
