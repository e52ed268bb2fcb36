#include "scan/blocks.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, ADDRESS_BITS = 64 };

/* A large array is first partitioned into slices, so that the radix sort needs spare memory for only one of them. */
enum { SLICES = 16, SMALLEST_SLICE = 1 << 16 };

/* There may be many millions of blocks. The passes skip the bits that are the same in all addresses. */
static void radix_sort(struct scan_block *blocks, size_t count)
{
    AUTO_FREE struct scan_block *spare = memory_resize(NULL, count, sizeof *spare);
    struct scan_block *from = blocks;
    uint64_t varying = 0;

    for (size_t index = 0; index < count; index++)
        varying |= blocks[index].address ^ blocks->address;
    for (unsigned shift = 0; shift < ADDRESS_BITS && varying >> shift; shift += DIGIT_BITS) {
        struct scan_block *to = from == blocks ? spare : blocks;
        size_t places[DIGITS + 1] = {0};

        shift += (unsigned)__builtin_ctzll(varying >> shift);
        for (size_t index = 0; index < count; index++)
            places[(from[index].address >> shift) % DIGITS + 1]++;
        for (size_t digit = 0; digit < DIGITS; digit++)
            places[digit + 1] += places[digit];
        for (size_t index = 0; index < count; index++)
            to[places[(from[index].address >> shift) % DIGITS]++] = from[index];
        from = to;
    }
    if (from != blocks)
        memcpy(blocks, from, count * sizeof *blocks);
}

/* Moves the blocks whose address, or its hash, is below `limit` to the front, and returns their count. It adds the
 * result of the comparison, since a branch on it would be mispredicted half of the time. */
static inline size_t partition(struct scan_block *blocks, size_t count, bool by_hash, uint64_t limit)
{
    size_t low = 0;

    for (size_t index = 0; index < count; index++) {
        struct scan_block block = blocks[index];

        blocks[index] = blocks[low];
        blocks[low] = block;
        low += (by_hash ? hash_integer(block.address) : block.address) < limit;
    }
    return low;
}

/* Returns the median address of some evenly spaced blocks. */
static uint64_t choose_pivot(const struct scan_block *blocks, size_t count)
{
    enum { SAMPLES = 63 };
    struct scan_block samples[SAMPLES];

    for (size_t index = 0; index < SAMPLES; index++)
        samples[index] = blocks[count / SAMPLES * index];
    radix_sort(samples, SAMPLES);
    return samples[SAMPLES / 2].address;
}

static void sort_in_slices(struct scan_block *blocks, size_t count, size_t slice)
{
    size_t low = count > slice ? partition(blocks, count, false, choose_pivot(blocks, count)) : 0;

    if (low) {
        sort_in_slices(blocks, low, slice);
        sort_in_slices(blocks + low, count - low, slice);
    } else {
        radix_sort(blocks, count);
    }
}

bool block_contains(const struct block_sources *sources, const struct scan_block *outer, const struct scan_block *inner)
{
    if (outer->size != inner->size)
        return outer->size > inner->size;
    return block_describe(sources, outer).pool == block_describe(sources, inner).heap;
}

void blocks_sort(const struct block_sources *sources, struct scan_block *blocks, size_t count)
{
    sort_in_slices(blocks, count, MAX(count / SLICES, SMALLEST_SLICE));
    /* An insertion sort orders the few blocks that share an address. */
    for (size_t next = 1; next < count; next++) {
        for (struct scan_block *block = blocks + next;
             block > blocks && block[-1].address == block->address && block_contains(sources, block, block - 1);
             block--) {
            struct scan_block inner = block[-1];

            block[-1] = *block;
            *block = inner;
        }
    }
}

/* The hashes of the blocks lie in `slices` ranges of the size `width`, of which the lowest begins at `lowest`. */
static void split_by_hash(struct scan_block *blocks, size_t count, uint64_t lowest, uint64_t width, uint64_t slices)
{
    if (slices == 1)
        return;
    uint64_t limit = lowest + slices / 2 * width;
    size_t low = partition(blocks, count, true, limit);

    split_by_hash(blocks, low, lowest, width, slices / 2);
    split_by_hash(blocks + low, count - low, limit, width, slices - slices / 2);
}

void blocks_group_by_hash(struct scan_block *blocks, size_t count)
{
    uint64_t slices = MIN(count / SMALLEST_SLICE + 1, SLICES);

    split_by_hash(blocks, count, 0, UINT64_MAX / slices, slices);
}
