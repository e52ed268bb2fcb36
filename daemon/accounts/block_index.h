/* Finds the live blocks in a range of addresses, which a live set could only do by visiting all of its entries.
 *
 * Few heaps ever need one, so it is built at the first search. It is told of allocations but not of frees: a search
 * drops the entries whose blocks are gone. Once it has taken in as many allocations as it cost to build, its owner
 * destroys it, so all the work stays in proportion to the number of allocations. */
#pragma once

#include "base/vector.h"
#include "daemon/accounts/live_set.h"

struct block_index;

typedef VECTOR(uint64_t) address_list;

struct block_index *block_index_create(const struct live_set *set);
void block_index_destroy(struct block_index *index);

/* Returns false once the index has taken in so many allocations that it should be destroyed. */
bool block_index_add(struct block_index *index, const struct live_block *block);
/* Adds to `found` the blocks that start in the range, and forgets them. The caller is to free them. */
void block_index_take(struct block_index *index, struct live_set *set, uint64_t start, uint64_t size,
                      address_list *found);
