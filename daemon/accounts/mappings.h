/* The live mappings of a process. A mapping is one block until its last page is unmapped, however it is cut up. */
#pragma once

#include "daemon/accounts/live_set.h"

/* All zeros is empty. */
struct mappings {
    void *pieces;   /* a tsearch tree of disjoint ranges */
    uint64_t added; /* how many mappings so far */
};

/* `block` is what is left after `released` bytes from `start` went. Sizes count requested bytes, not whole pages. */
typedef void unmap_visitor(void *context, const struct live_block *block, uint64_t start, uint64_t released, bool gone);

/* The range must be vacant. */
void mappings_add(struct mappings *mappings, const struct live_block *block);
/* Unmaps whole pages, but only from the first `earlier_mappings` that were added. Later ones have reused the range. */
void mappings_remove(struct mappings *mappings, uint64_t address, uint64_t size, uint64_t earlier_mappings,
                     unmap_visitor *visit, void *context);
/* Returns NULL for an address outside all mappings. */
const struct live_block *mappings_find(const struct mappings *mappings, uint64_t address);
/* How many bytes of one mapping follow `address`; 0 outside all mappings. */
uint64_t mappings_size_from(const struct mappings *mappings, uint64_t address);
/* Goes through the pieces by address. `is_first` is set for one piece of each mapping. */
typedef void piece_visitor(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first);
void mappings_visit(const struct mappings *mappings, piece_visitor *visit, void *context);
void mappings_deinit(struct mappings *mappings);
