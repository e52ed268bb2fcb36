/* The records of glibc's malloc: the headers of chunks, the arenas, and the heaps of threads' arenas. None has a symbol
 * in a stripped library, so each is recognised by its shape. */
#pragma once

#include "scan/glibc_heap.h"
#include "snapshot/source/memory_source.h"

enum {
    GLIBC_SMALLEST_CHUNK = 2 * GLIBC_CHUNK_HEADER,
    GLIBC_PREVIOUS_IN_USE = 1, /* these three are flags in a chunk's size */
    GLIBC_MAPPED_ALONE = 2,
    GLIBC_IN_THREAD_ARENA = 4,
    GLIBC_FAST_BINS = 10,
};

struct glibc_header {
    uint64_t previous_size; /* while the chunk before is in use, this is the last word of its block */
    uint64_t size_and_flags;
};

static inline struct glibc_header glibc_header_read(struct memory_source *source, uint64_t chunk)
{
    struct glibc_header header;

    memory_source_read(source, chunk, &header, sizeof header);
    return header;
}

static inline uint64_t glibc_header_size(struct glibc_header header)
{
    return header.size_and_flags & ~(uint64_t)(GLIBC_PREVIOUS_IN_USE | GLIBC_MAPPED_ALONE | GLIBC_IN_THREAD_ARENA);
}

struct glibc_arena {
    uint64_t start;
    uint64_t end;
    uint64_t top_field;    /* the address of its pointer to the top chunk, from which new memory is cut */
    uint64_t fast_bins;    /* their address; 0 from glibc 2.43 on, which has none */
    bool is_noncontiguous; /* of a main arena: sbrk has failed or is not used, so it also has mappings */
};

/* Finds the main arena in a module's data. There is none until malloc has been called. */
bool glibc_arena_find_main(struct glibc_arena *arena, struct memory_source *source, uint32_t module);
/* Where the arena's top chunk ends, which changes only when the arena grows or shrinks. */
uint64_t glibc_arena_top_end(const struct glibc_arena *arena, struct memory_source *source);

struct glibc_thread_heap {
    struct glibc_arena arena;
    uint64_t first_chunk;
    uint64_t end;            /* of its last chunk */
    uint64_t accessible_end; /* this does not fall when the heap shrinks */
    bool is_first;           /* the arena itself lies in it */
};

/* Returns whether a heap of a thread's arena begins at `address`. */
bool glibc_thread_heap_read(struct glibc_thread_heap *heap, struct memory_source *source, uint64_t address);
