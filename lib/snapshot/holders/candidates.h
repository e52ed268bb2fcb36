/* The nodes that may become holders, and those that lie on the way to them.
 *
 * The search goes down the tree of best paths, and follows a node's weight: the bytes of all blocks whose best path
 * goes through it. Unlike what a node retains, that leads also to memory which several holders share. The search opens
 * namespaces and instances, and stops where memory piles up: at a collection, at the head of a chain, or at an object
 * with nothing large inside that has a name. What is found inside one variable does not depend on the size of any
 * other, so two snapshots of a process agree on their holders. */
#pragma once

#include "snapshot/holders/dominators.h"
#include "snapshot/holders/subject.h"

enum candidate_state {
    CANDIDATE_OPEN, /* the search went through it */
    CANDIDATE_HOLDER,
    CANDIDATE_IGNORED, /* it lies inside a holder */
};

struct candidate {
    uint32_t node;
    uint32_t parent; /* the index of the candidate in which it was found, which is lower */
    enum node_role role;
    enum candidate_state state;
    bool is_in_coroutine; /* or is one. Its holders are taken out of whichever holder has the coroutine */
    uint64_t weight;
    uint64_t retained;
};

/* All zeros is empty. */
struct candidates {
    VECTOR(struct candidate) list; /* the first is the root */

    /* Private, and set by candidates_settle. */
    struct map index_of_node;
    uint8_t *is_listed; /* a bit for each node, which saves nearly all lookups */
};

void candidates_search(struct candidates *candidates, const struct subject *subject);
/* Makes a holder of an instance that retains much more than the holders inside it do, because they share it or
 * have no names. `retained` has the compact size that each position retains. */
void candidates_settle(struct candidates *candidates, const struct subject *subject, const struct dominator_tree *tree,
                       const uint32_t *retained);
void candidates_deinit(struct candidates *candidates);

/* The nearest of a candidate and those above it that has a name of its own. */
static inline uint32_t candidates_named(const struct candidates *candidates, uint32_t index)
{
    while (candidates->list.items[index].role == NODE_INTERNAL)
        index = candidates->list.items[index].parent;
    return index;
}

/* Returns the index of a node, or 0 if it is the root or no candidate. */
static inline uint32_t candidates_find(const struct candidates *candidates, uint32_t node)
{
    if (LIKELY(!(candidates->is_listed[node / NBBY] >> node % NBBY & 1)))
        return 0;
    return map_get(&candidates->index_of_node, node);
}
