/* The live blocks of all heaps but mmap, by address. A block that holds others comes before them. */
#pragma once

#include "daemon/ingest/ledger.h"

/* All zeros is empty. */
struct census {
    struct live_block *blocks;
    size_t count;
    struct ledger *lender;
};

/* A copy would double the daemon's memory, so this takes the blocks out of the ledger's live sets, which must not be
 * used until census_deinit has put them back. It leaves out a sampled heap, whose memory is read as roots. */
void census_borrow(struct census *census, struct ledger *ledger);
/* Copies only the outermost of the blocks that begin in each page, which is enough to find the gaps between pages. */
void census_outline(struct census *census, const struct ledger *ledger, uint64_t page_size);
void census_deinit(struct census *census);

/* Even a block of no bytes has its address. */
static inline uint64_t census_block_end(const struct live_block *block)
{
    return block->address + (block->size ? block->size : 1);
}
