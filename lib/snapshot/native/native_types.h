/* Names the blocks that are no Python objects. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* Gives each block that has no type yet the C++ class of its vtable, or else its size class. */
void native_types_identify(struct heap_map *map, struct memory_source *source);
