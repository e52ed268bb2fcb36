/* The answer to `leaks --why`: the root, and the chain of pointers from it, that keep most of a row's blocks alive. */
#pragma once

#include "analysis/leaks/leaks.h"

/* One block, or a run of them from one site that point to each other. */
struct chain_link {
    uint32_t stack_id;
    const char *heap;
    struct amount amount;
};

/* All zeros is empty. */
struct reference_chain {
    const struct process *process;   /* NULL if no scan has seen any of the row's blocks */
    const struct root_row *root;     /* NULL if the chain begins at a lost block, or at a pool's arena */
    const char *global;              /* the name of the root, if it has one */
    uint64_t bytes;                  /* how many of the row's bytes this root holds */
    bool is_certain;                 /* it exists, and does not pass through Python's memory */
    VECTOR(struct chain_link) links; /* from the root to one of the row's blocks */
};

/* At each step this follows the pointer that leads to most of the row's bytes, which also avoids stale pointers.
 * A scan cannot tell Python's references from the links by which its collector joins unrelated objects, so a chain
 * through those is only one way to the blocks, and says nothing of what keeps them. */
void reference_chain_find(struct reference_chain *chain, const struct leaks *leaks, const struct group *row);

static inline void reference_chain_deinit(struct reference_chain *chain)
{
    VECTOR_FREE(&chain->links);
}
