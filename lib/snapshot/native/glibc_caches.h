/* The chunks that glibc's malloc keeps for quick reuse, in each thread's cache and in each arena's fast bins. They are
 * free, but their headers say that they are in use, so only the lists that they are on can tell. */
#pragma once

#include "snapshot/native/glibc_arenas.h"

/* Both functions add to `cached`, a set of the addresses of blocks. */
void glibc_fast_bins_read(struct map *cached, struct memory_source *source, const struct glibc_arena *arena);

/* A thread's cache is itself a chunk. This returns whether one of some version has that size. */
bool glibc_thread_cache_has_size(uint64_t chunk_size);
/* Adds the block and all that is on its lists, if it is a thread's cache. An empty one may be all zeros, and is then
 * taken for a cache only if it `is_first` in its arena. */
void glibc_thread_cache_read(struct map *cached, struct memory_source *source, uint64_t block, bool is_first);
