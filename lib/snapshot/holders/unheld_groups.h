/* Groups the blocks that have no holder: garbage, lost blocks, and those of which that is not sure. Blocks that
 * references join stay together, under the type that says most about them. */
#pragma once

#include "snapshot/holders/holder_groups.h"

/* The positions that are not reachable have the label 0. Sets each to the index of its group, and adds its bytes. */
void unheld_groups_find(struct holder_groups *groups, const struct dominator_tree *tree, uint32_t *labels);
