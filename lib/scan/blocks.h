/* The live blocks of a scan's target, and the sources that supply them.
 *
 * There is one source for each heap, and a heap's number is the index of its source. The scan does not care whether a
 * source has recorded the heap's calls or has walked its allocator. Blocks may nest, since a pool cuts up blocks that
 * it took from another heap, but they never overlap in part. */
#pragma once

#include "base/vector.h"
#include "store/heap.h"

enum { WORD = sizeof(uint64_t) };

struct scan_block {
    uint64_t address;
    uint64_t size;
    uint64_t source_data[2]; /* the source's own, which the scan only carries along */
};

/* The scan asks for these only where they matter, so that it need not store them for each block. */
struct block_details {
    uint8_t heap;
    uint8_t pool;          /* the heap that took this block to cut it up, or HEAP_NONE */
    uint32_t allocated_ms; /* it wraps; this and the next matter only if the target lists ended threads */
    uint64_t thread_self;  /* pthread_self of the thread that allocated it, or 0 */
};

struct heap_range {
    uint64_t start;
    uint64_t end;
    uint8_t pool;      /* as in block_details */
    uint32_t stack_id; /* the caller's number for the call that mapped it, which comes back in the roots */
};

struct block_source {
    struct heap_traits traits;
    bool is_sampled; /* only some of its blocks are known, so none gets a verdict, and its memory is read as roots */
    bool is_doubted; /* its blocks may come and go unseen, so none is called lost, and its memory is read as roots */
    size_t block_count;
    /* If the heap holds ranges, these are its blocks. Otherwise they are the mappings that its allocator has made. */
    VECTOR(struct heap_range) ranges;
};

struct block_sources {
    VECTOR(struct block_source) heaps;
    void *context;
    /* Writes a heap's blocks to `blocks`, in any order, and returns their count. There is room for one more than
     * `block_count`. A source can free its own copy as it goes, since the scan gives the blocks back. */
    size_t (*lend)(void *context, uint8_t heap, struct scan_block *blocks);
    /* May be NULL. Gets all the blocks that were lent, and may overwrite them. */
    void (*take_back)(void *context, struct scan_block *blocks, size_t count);
    struct block_details (*describe)(void *context, const struct scan_block *block);
    /* May be NULL. Returns how much of a block the program may be using, which can be more than it asked for. */
    uint64_t (*usable_size)(void *context, const struct scan_block *block);
};

/* Even a block of no bytes occupies its address. */
static inline uint64_t block_end(const struct scan_block *block)
{
    return block->address + (block->size ? block->size : 1);
}

static inline struct block_details block_describe(const struct block_sources *sources, const struct scan_block *block)
{
    return sources->describe(sources->context, block);
}

static inline const struct block_source *block_source_of(const struct block_sources *sources,
                                                         const struct scan_block *block)
{
    return &sources->heaps.items[block_describe(sources, block).heap];
}

/* Of two blocks at the same address, whether the first contains the second. */
bool block_contains(const struct block_sources *sources, const struct scan_block *outer,
                    const struct scan_block *inner);
/* Sorts by address. A block comes before the blocks that it contains. */
void blocks_sort(const struct block_sources *sources, struct scan_block *blocks, size_t count);
/* Orders blocks roughly by hash_integer of their addresses, so that a hash table that is refilled from them has its
 * pages touched a few at a time. */
void blocks_group_by_hash(struct scan_block *blocks, size_t count);
