/* tcmalloc keeps free blocks that its spans count as in use. They are on lists, linked through their first words: one
 * for each size class in each thread's cache, and batches on their way between threads. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

enum { TCMALLOC_MOST_CLASSES = 128 };

/* All zeros is empty. */
struct tcmalloc_caches {
    uint32_t class_sizes[TCMALLOC_MOST_CLASSES]; /* 0 for a class that does not exist */
    struct map blocks;
    VECTOR(uint64_t) pointers; /* the addresses of the module's words that point to anonymous memory */
};

/* Reads the data of the module that has tcmalloc, and claims the batches' table in it, which has stale pointers.
 * Returns false if the table of size classes is not there. */
bool tcmalloc_caches_read(struct tcmalloc_caches *caches, struct heap_map *map, struct memory_source *source,
                          uint32_t module);
void tcmalloc_caches_deinit(struct tcmalloc_caches *caches);
