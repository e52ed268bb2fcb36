/* Who keeps each reachable block.
 *
 * A keeper is a holder, an open candidate, or a variable of an open candidate that is too small to be a holder. A
 * block that a holder or such a variable dominates has that one keeper. Any other block is shared, and has the set of
 * the keepers that lead to it. */
#pragma once

#include "snapshot/holders/candidates.h"

enum { MOST_NAMED_KEEPERS = 4 };

enum keeper_kind {
    KEEPER_NONE, /* that of the blocks which are not reachable */
    KEEPER_HOLDER,
    KEEPER_OPEN,
    KEEPER_SMALL,
    KEEPER_CODE,      /* any number of modules, classes and functions */
    KEEPER_LIBRARIES, /* so many native globals and other keepers that it is the libraries' own state */
    KEEPER_SET,
};

struct keeper {
    /* The indexes of a set's first members, in order, and then zeros. Any other keeper is its own only member. Holders
     * have the lowest indexes, and among them the heaviest. */
    uint32_t members[MOST_NAMED_KEEPERS];
    bool has_more_members;
    bool is_code;           /* it is a module, a class or a function, or is part of the interpreter */
    bool is_interpreters;   /* it is a holder in the interpreter's own native state */
    bool has_native_global; /* it is one, or has one among all its members */
    enum keeper_kind kind;
    uint32_t node;      /* for a set, the block that retains most among those that it shares */
    uint32_t candidate; /* its own index, or for a small variable that of the candidate which has it */
    uint32_t blocks;
    uint64_t bytes;        /* of the blocks that have exactly this keeper */
    uint64_t native_bytes; /* the part of that which is in no Python object */
};

/* All zeros is empty. */
struct keepers {
    VECTOR(struct keeper) list; /* the first is KEEPER_NONE */
};

/* Returns the index of the keeper of each position in the tree. The caller frees that. `retained` is as for
 * candidates_settle. */
uint32_t *keepers_find(struct keepers *keepers, const struct subject *subject, const struct candidates *candidates,
                       const struct dominator_tree *tree, const uint32_t *retained);
void keepers_deinit(struct keepers *keepers);
