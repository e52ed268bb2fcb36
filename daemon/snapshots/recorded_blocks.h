/* A list of the live blocks that a recording knows, for the thread that joins them to a snapshot. The image's thread
 * makes it a slice at a time, so that it can go on reading records in between.
 *
 * The list has only blocks that were allocated before the snapshot began. It is made once the process has been read, so
 * each of them was at its address throughout. */
#pragma once

#include "daemon/accounts/accounts.h"

enum { RECORDED_ADDRESS_BITS = 48, RECORDED_SIZE_BITS = 40, RECORDED_HEAP_BITS = 6 };

/* The backing of a pool is left out, since the blocks inside it are listed. */
struct recorded_block {
    uint64_t address : RECORDED_ADDRESS_BITS;
    uint64_t size : RECORDED_SIZE_BITS;
    uint64_t heap : RECORDED_HEAP_BITS;
    uint64_t is_sample : 1;
    uint32_t stack_id;
} __attribute__((packed));

struct recorded_heap {
    uint64_t sample_bytes;
    bool holds_ranges;
    bool is_allocator; /* see heap_state_is_allocator */
};

/* Start with zeros, and set `earlier_blocks`. */
struct recorded_blocks {
    VECTOR(struct recorded_block);
    struct recorded_heap heaps[WIRE_MAX_HEAPS];
    uint64_t earlier_blocks; /* how many blocks there had been when the snapshot began */
    size_t next_heap;
    uint64_t next_hash; /* in that heap */
};

/* How much memory the list would take now. */
uint64_t recorded_blocks_estimate_bytes(const struct accounts *accounts);
/* Takes about a millisecond, and returns whether the list is complete. */
bool recorded_blocks_add_slice(struct recorded_blocks *blocks, const struct accounts *accounts);
/* How many blocks a listed one stands for. */
uint64_t recorded_blocks_weight(const struct recorded_blocks *blocks, const struct recorded_block *block);
