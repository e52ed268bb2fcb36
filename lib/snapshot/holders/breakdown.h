/* What the holders are made of: their sizes, their contents by type, and the holders inside them.
 *
 * A holder's dominator tree is folded by type, so that the million elements of a list are one branch, and all their
 * lists of scores one branch below that. A native block with no type is charged to the nearest Python object that
 * dominates it, or else to the nearest C++ object. */
#pragma once

#include "snapshot/holders/holder_groups.h"

/* `labels` has the number of each position's holder, or 0, and is used up. The groups must have their rows. */
void breakdown_add(const struct holder_groups *groups, const struct dominator_tree *tree, uint32_t *labels);
