/* The live blocks of all heaps but mmap, by address. A block that holds others comes before them. */
#pragma once

#include "daemon/accounts/accounts.h"

/* All zeros is empty. */
struct sorted_blocks {
    struct live_block *blocks;
    size_t count;
    struct accounts *lender;
};

/* A copy would double the daemon's memory, so this takes the blocks out of the accounts's live sets, which must not be
 * used until sorted_blocks_deinit has put them back. It leaves out a sampled heap, whose memory is read as roots. */
void sorted_blocks_borrow(struct sorted_blocks *sorted_blocks, struct accounts *accounts);
/* Copies only the outermost of the blocks that begin in each page, which is enough to find the gaps between pages. */
void sorted_blocks_outline(struct sorted_blocks *sorted_blocks, const struct accounts *accounts, uint64_t page_size);
void sorted_blocks_deinit(struct sorted_blocks *sorted_blocks);

/* Even a block of no bytes has its address. */
static inline uint64_t sorted_blocks_block_end(const struct live_block *block)
{
    return block->address + (block->size ? block->size : 1);
}
