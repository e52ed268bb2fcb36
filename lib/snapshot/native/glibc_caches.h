/* The chunks that glibc's malloc keeps for quick reuse, in each thread's cache and in each arena's fast bins. They are
 * free, but their headers say that they are in use, so only the lists that they are on can tell. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/native/glibc_arenas.h"

/* Start with the first two fields, and zeros. The map has all chunks that seem to be in use, and may get finished. */
struct cached_chunks {
    struct heap_map *map;
    struct memory_source *source;
    struct map blocks;     /* the set of their addresses */
    uint64_t *first_words; /* NULL, or those of the map's small blocks, by their numbers */
};

void cached_chunks_add_fast_bins(struct cached_chunks *cached, const struct glibc_arena *arena);
/* Adds the block and all that is on its lists, if it is a thread's cache. An empty one may be all zeros, and is then
 * taken for a cache only if it `is_first` in its arena. */
void cached_chunks_add_thread_cache(struct cached_chunks *cached, uint64_t block, bool is_first);
/* Takes them out of the map, and finishes it. */
void cached_chunks_remove(const struct cached_chunks *cached);
void cached_chunks_deinit(struct cached_chunks *cached);

/* A thread's cache is itself a chunk. This returns whether one of some version has that size. */
bool glibc_thread_cache_has_size(uint64_t chunk_size);
