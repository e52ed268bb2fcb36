/* The live blocks of all heaps but mmap, by address. A block that holds others comes before them. */
#pragma once

#include "daemon/ingest/ledger.h"

struct census_block {
    uint64_t address;
    uint64_t size;
    uint32_t tally;
    uint32_t allocated_ms; /* wraps */
};

struct census {
    struct census_block *blocks;
    size_t count;
};

void census_init(struct census *census, const struct ledger *ledger);
void census_deinit(struct census *census);

/* Even a block of no bytes has its address. */
static inline uint64_t census_block_end(const struct census_block *block)
{
    return block->address + (block->size ? block->size : 1);
}
