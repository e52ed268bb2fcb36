/* Each thread keeps blocks that jemalloc's slabs count as in use, although they are free. Its TLS has an array of bins,
 * one for each size class, and each bin has a stack of such blocks. All of a thread's stacks are in one large block. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* All zeros is empty. */
struct jemalloc_caches {
    struct map blocks;
    struct map first_pages; /* the number of the page in which each thread's first stack ends */
};

/* The map must have jemalloc's claims, and the blocks of malloc, in which the TLS of a library may be. */
void jemalloc_caches_read(struct jemalloc_caches *caches, const struct heap_map *map, struct memory_source *source);
void jemalloc_caches_deinit(struct jemalloc_caches *caches);

static inline bool jemalloc_caches_have(const struct jemalloc_caches *caches, uint64_t block)
{
    return map_get(&caches->blocks, block);
}

/* Whether a large block is the one with a thread's stacks. It is full of stale pointers, and not the program's. */
bool jemalloc_caches_own(const struct jemalloc_caches *caches, uint64_t block);
