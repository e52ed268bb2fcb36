/* The pointers among the live blocks of a process, and the pointers from roots to those blocks. A root is whatever is
 * outside all blocks and may hold pointers: globals, stacks, registers and so on. The graph is conservative: any
 * aligned word whose value falls inside a block counts as a pointer. */
#pragma once

#include "scan/blocks.h"
#include "store/tables/stored_scan.h"

/* A pointer is stored in 32 bits: the index of the block that it leads into, and then its place in that block. The
 * place is the index of one of the block's first words, or PLACE_INSIDE for anywhere else. */
enum { POINTER_PLACE_BITS = 3, PLACE_INSIDE = 5, GRAPH_MAX_BLOCKS = 1 << (32 - POINTER_PLACE_BITS) };

/* It is packed, since a scan's memory for each block is mostly such tables. */
struct graph_node {
    uint32_t first_pointer; /* the block's pointers run from this index in `pointers` up to that of the next node */
    uint8_t starts;         /* a bit for each place at which a pointer counts as one to the block's start */
    uint8_t gc_links : 7;   /* those of these places to which only the lists of Python's collector point */
    bool is_container : 1;  /* other blocks lie in it; it is never pointed to, and points to nothing */
} __attribute__((packed));

struct root_pointer {
    uint64_t address; /* at which it was found; 0 in a register or in the kernel */
    uint32_t pointer;
    uint32_t root; /* an index in `roots` */
};

/* All zeros is empty. */
struct graph {
    const struct block_sources *sources;
    struct scan_block *blocks; /* in the order of blocks_sort */
    size_t block_count;
    struct graph_node *nodes; /* one for each block, and one more */
    VECTOR(uint32_t) pointers;
    VECTOR(struct root_pointer) root_pointers;
    VECTOR(struct root_row) roots;
    bool has_gc_links; /* some node may have them */

    /* The index by address, which leaves out containers. */
    uint64_t lowest;          /* the start of the first block */
    uint64_t span;            /* from there to the end of the last */
    struct map small_by_page; /* the index of the first small block that reaches into the page, plus one */
    VECTOR(uint32_t) large;   /* the indexes of the other blocks */
};

/* Borrows the blocks of every heap that can be scanned, until graph_deinit. Fails if there are too many. */
bool graph_init(struct graph *graph, const struct block_sources *sources, struct error *error);
/* Frees all but the blocks and the roots, which is all that a caller needs once it has the verdicts. */
void graph_free_pointers(struct graph *graph);
void graph_deinit(struct graph *graph);

static inline uint32_t pointer_block(uint32_t pointer)
{
    return pointer >> POINTER_PLACE_BITS;
}

/* Returns whether `value` leads into a block, and if so sets `*pointer`. */
bool graph_find_pointer(const struct graph *graph, uint64_t value, uint32_t *pointer);
/* Returns NULL if `value` leads into no block. */
const struct scan_block *graph_find_block(const struct graph *graph, uint64_t value);

void graph_add_root(struct graph *graph, const struct root_row *root, uint64_t address, uint32_t pointer);
/* Looks for a header in a block's first `count` words. A pointer just past a header counts as one to the start. */
void graph_find_header(struct graph *graph, size_t block, const uint64_t *words, size_t count, bool has_python);

/* Says that the pointers which were appended since the previous call are this block's. Every block needs this call, in
 * order. */
static inline void graph_end_block(struct graph *graph, size_t block)
{
    graph->nodes[block + 1].first_pointer = (uint32_t)graph->pointers.count;
}
