/* OpenBLAS maps a buffer of scratch space for each thread that has ever multiplied matrices, and keeps it. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

void openblas_buffers_find(struct heap_map *map, struct memory_source *source);
