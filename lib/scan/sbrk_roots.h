/* Finds the parts of [heap] that the program took for itself, with sbrk or brk. They are roots, unlike malloc's free
 * space around them. */
#pragma once

#include "scan/memory_reader.h"

struct sbrk_roots {
    const struct graph *graph;
    struct memory_reader *reader;
    bool has_guards;
    uint64_t heap_start; /* of [heap], without what was there before an attach or a fork */
    uint64_t heap_end;
    uint64_t examined_end; /* the end of the latest space between two of malloc's blocks that was examined */
    uint64_t first_root;   /* from here on, that space is the program's */
};

void sbrk_roots_init(struct sbrk_roots *roots, const struct scan_target *target, const struct graph *graph,
                     struct memory_reader *reader);
/* The slow path of sbrk_roots_find. */
void sbrk_roots_examine(struct sbrk_roots *roots, size_t next_block);

/* Takes a gap between blocks in [heap], which ends at or below the graph's block `next_block`. Gaps must come in the
 * order of their addresses. Returns the address from which on the gap is the program's, or `end`. */
static inline uint64_t sbrk_roots_find(struct sbrk_roots *roots, size_t next_block, uint64_t start, uint64_t end)
{
    /* malloc's share ends at a page boundary, so a gap that touches none needs no look. */
    if (start >= roots->examined_end && ((start - 1) ^ end) >= roots->reader->space->page_size)
        sbrk_roots_examine(roots, next_block);
    return start < roots->examined_end ? MIN(MAX(roots->first_root, start), end) : end;
}
