/* Puts the keepers of reachable blocks into words, and so into groups. */
#pragma once

#include "snapshot/holders/holder_groups.h"

/* Returns the group of each keeper, and adds the keepers' bytes to their groups. The caller frees the array. */
uint32_t *kept_groups_find(struct holder_groups *groups, const struct keepers *keepers,
                           const struct candidates *candidates);
