/* The dominator tree of a graph. One node dominates another if every path from the root to the other goes through it,
 * so a node retains exactly the blocks that it dominates.
 *
 * The tree knows a node by its position in a depth-first search. The root has position 0, and every other node comes
 * after its dominators, so one loop over the positions carries a value down the tree, and a backward loop sums up. */
#pragma once

#include "snapshot/graph/object_graph.h"

#define PREDECESSOR_IS_FIRST (UINT32_C(1) << 31)

/* All zeros is empty. */
struct dominator_tree {
    uint32_t count; /* of the nodes that the root reaches, and the root */
    /* From this position on come the leaves, which have one edge to them and none from them. Most nodes of most heaps
     * are such, and they need no part in the search. */
    uint32_t first_leaf;
    uint32_t *nodes;     /* the node at each position */
    uint32_t *dominator; /* for each position, that of the nearest dominator */
    /* The graph turned round: for each position from 1 up to the leaves, the positions that have an edge to it. The
     * first of each list is lower than the position itself, and is marked with PREDECESSOR_IS_FIRST. */
    uint32_t *predecessors;
    size_t predecessor_count;
};

/* Uses the graph's edges up. At its peak it has 20 bytes for each node and 4 for each edge, the graph's own included;
 * a leaf and its edge take 12.
 */
void dominator_tree_build(struct dominator_tree *tree, struct object_graph *graph);
void dominator_tree_deinit(struct dominator_tree *tree);

/* Where the list of predecessors ends that begins at `first`. */
static inline size_t predecessors_end(const struct dominator_tree *tree, size_t first)
{
    size_t end = first + 1;

    while (end < tree->predecessor_count && !(tree->predecessors[end] & PREDECESSOR_IS_FIRST))
        end++;
    return end;
}

/* Where the list of predecessors begins that ends at `end`. */
static inline size_t predecessors_start(const struct dominator_tree *tree, size_t end)
{
    size_t first = end - 1;

    while (!(tree->predecessors[first] & PREDECESSOR_IS_FIRST))
        first--;
    return first;
}

static inline uint32_t predecessor_at(const struct dominator_tree *tree, size_t index)
{
    return tree->predecessors[index] & ~PREDECESSOR_IS_FIRST;
}
