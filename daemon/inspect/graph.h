/* Who points to whom among the live blocks of a process. Any aligned word that falls inside a block counts. */
#pragma once

#include "daemon/inspect/sorted_blocks.h"
#include "store/inspections.h"

/* A pointer is the index of its block, and where in the block it leads: to one of the first words, or further in. */
enum { POINTER_PLACE_BITS = 3, PLACE_INSIDE = 5, GRAPH_MAX_BLOCKS = 1 << (32 - POINTER_PLACE_BITS) };

/* Packed, since a scan's tables count towards the daemon's memory for each block. */
struct graph_node {
    uint32_t first_pointer; /* the next node's ends its own */
    uint8_t starts;         /* a bit for each place at which a pointer counts as one to the block's start */
    uint8_t links : 7;      /* those of them that only the garbage collector's lists lead to */
    bool is_container : 1;  /* other blocks lie in it; it is never pointed to, and points to nothing */
} __attribute__((packed));

struct root_pointer {
    uint64_t address; /* at which it was found; 0 in a register */
    uint32_t pointer;
    uint32_t source; /* an index */
};

/* All zeros is empty. */
struct graph {
    struct sorted_blocks sorted_blocks;
    struct graph_node *nodes; /* one for each block, and one more */
    VECTOR(uint32_t) pointers;
    VECTOR(struct root_pointer) root_pointers;
    VECTOR(struct root_row) sources;
    bool has_python; /* objects have headers, and integers may be addresses */

    /* For finding blocks. */
    uint64_t lowest;
    uint64_t span;
    struct map small_by_page; /* the first block that reaches into the page, plus one */
    VECTOR(uint32_t) large;
};

/* Borrows the live blocks; see sorted_blocks_borrow. Fails if there are too many. */
bool graph_init(struct graph *graph, struct accounts *accounts, struct error *error);
/* Frees all but the blocks and the roots. */
void graph_forget_pointers(struct graph *graph);
void graph_deinit(struct graph *graph);

/* Returns whether `value` leads into a block, and which. */
bool graph_find_slowly(const struct graph *graph, uint64_t value, uint32_t *pointer);

static inline bool graph_find(const struct graph *graph, uint64_t value, uint32_t *pointer)
{
    return value - graph->lowest < graph->span && graph_find_slowly(graph, value, pointer);
}

/* Python code keeps the addresses of native objects as integers, in digits of 30 bits. If `words[index]` holds the
 * digits of one, this returns its value, and otherwise 0. Before them lie a count of references, a type, and the number
 * of digits, which is shifted by three bits from Python 3.12 on. */
static inline uint64_t graph_decode_python_integer(const uint64_t *words, size_t index)
{
    enum { HEADER = 3, DIGIT_BITS = 30, TAG_BITS = 3, MOST_REFERENCES = 1 << 16 };
    uint64_t length = index >= HEADER ? words[index - 1] : 0;
    uint64_t digits = length % (1 << TAG_BITS) ? length : length >> TAG_BITS;
    uint32_t low = (uint32_t)words[index];

    if (digits - 1 > 1 || low >> DIGIT_BITS || words[index - HEADER] - 1 >= MOST_REFERENCES ||
        words[index - 2] < MOST_REFERENCES)
        return 0;
    return digits == 1 ? low : low | words[index] >> 32 << DIGIT_BITS;
}

/* `words` are the first `count` of a block, which may be fewer than it has. */
void graph_judge_header(struct graph_node *node, const uint64_t *words, size_t count, uint64_t size, bool has_python);
