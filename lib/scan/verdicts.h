/* The verdict on each block of a graph, and what holds the block.
 *
 * The verdicts are Memcheck's. A block is reachable if pointers to the starts of blocks lead to it from a root, and
 * possibly lost if every such chain needs a pointer into the middle of a block. Of the rest, some are lost, and the
 * others are indirectly lost, since a lost block leads to them. The search is breadth first, so following the
 * holders gives a shortest chain. */
#pragma once

#include "scan/graph.h"

struct block_verdict {
    uint32_t holder; /* an index in the graph's `root_pointers`, or a position in `order` plus one, or 0 for none */
    uint8_t verdict;
    bool held_by_root;
} __attribute__((packed));

struct verdict_list {
    struct block_verdict *by_block; /* VERDICT_UNSCANNED for a block that may have been freed unseen */
    uint32_t *order;                /* the indexes of the other blocks, each after its holder */
    size_t count;                   /* of entries in `order` */
    size_t first_container;         /* the containers come last in `order`, from this position on */
};

void verdict_list_init(struct verdict_list *list, const struct graph *graph);
void verdict_list_deinit(struct verdict_list *list);

/* Returns, by position in `order`, the bytes of each block and of all that it holds. The caller frees them. Containers
 * have no entry, since their bytes would count twice. This still works after graph_free_pointers. */
uint64_t *verdict_list_sum_held_bytes(const struct verdict_list *list, const struct graph *graph);
