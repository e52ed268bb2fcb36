/* Walks a row of glibc's chunks, in which each header gives the way to the next.
 *
 * A row ends with its arena's top chunk or with fenceposts. Where it breaks off, because of a corrupt header or one
 * that was changing, the walk goes on from the next place at which several chunks in a row make sense. */
#pragma once

#include "snapshot/native/glibc_arenas.h"

struct row_walker {
    struct memory_source *source;
    void *context;
    /* Gets each chunk whose header says that it is in use, in the order of addresses. The first chunk
     * of an arena is usually a thread's cache. */
    void (*visit_chunk)(void *context, uint64_t chunk, uint64_t size, bool is_first);
    /* Gets each range of which all has been understood. */
    void (*visit_range)(void *context, uint64_t start, uint64_t end);
    uint64_t probes; /* how many headers have been read on trial; start it at 0 */
};

struct row_space {
    const struct glibc_arena *arena;
    uint64_t start;
    uint64_t end;
    bool is_main; /* a main arena's space may have several rows, with the program's own memory between them */
    bool begins_arena;
};

void glibc_rows_walk(struct row_walker *walker, struct row_space space);
/* If a whole row begins at the start of the space, returns where it ends. Otherwise returns 0. It visits nothing. */
uint64_t glibc_rows_measure(struct row_walker *walker, struct row_space space);
