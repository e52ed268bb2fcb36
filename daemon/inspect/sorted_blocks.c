#include "daemon/inspect/sorted_blocks.h"

#include <sys/param.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, ADDRESS_BITS = 64 };

/* Many blocks are sorted, and put back, a slice at a time, which takes little memory beside their own. */
enum { SLICES = 16, SMALLEST_SLICE = 1 << 16 };

/* A radix sort, since there may be many millions. Most bits are the same in all addresses. */
static void sort_slice(struct live_block *blocks, size_t count)
{
    AUTO_FREE struct live_block *spare = memory_resize(NULL, count, sizeof *spare);
    struct live_block *from = blocks;
    uint64_t varying = 0;

    for (size_t index = 0; index < count; index++)
        varying |= blocks[index].address ^ blocks->address;
    for (unsigned shift = 0; shift < ADDRESS_BITS && varying >> shift; shift += DIGIT_BITS) {
        struct live_block *to = from == blocks ? spare : blocks;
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

/* Moves the blocks whose address, or its hash, is below `limit` to the front, and returns their count. It has no branch
 * that could be mispredicted. */
static inline size_t partition(struct live_block *blocks, size_t count, bool by_hash, uint64_t limit)
{
    size_t low = 0;

    for (size_t index = 0; index < count; index++) {
        struct live_block block = blocks[index];

        blocks[index] = blocks[low];
        blocks[low] = block;
        low += (by_hash ? hash_integer(block.address) : block.address) < limit;
    }
    return low;
}

/* The blocks come in the order of their hashes, so any few of them are a random sample. */
static uint64_t choose_pivot(const struct live_block *blocks, size_t count)
{
    enum { SAMPLES = 63 };
    struct live_block samples[SAMPLES];

    for (size_t index = 0; index < SAMPLES; index++)
        samples[index] = blocks[count / SAMPLES * index];
    sort_slice(samples, SAMPLES);
    return samples[SAMPLES / 2].address;
}

static void sort_by_address(struct live_block *blocks, size_t count, size_t slice)
{
    for (size_t low = 0; count > slice && (low = partition(blocks, count, false, choose_pivot(blocks, count)));) {
        sort_by_address(blocks, low, slice);
        blocks += low;
        count -= low;
    }
    sort_slice(blocks, count);
}

static bool holds(const struct accounts *accounts, const struct live_block *outer, const struct live_block *inner)
{
    return outer->size != inner->size ? outer->size > inner->size
                                      : accounts_counter_set(accounts, outer->counter_set)->key.pool ==
                                                accounts_counter_set(accounts, inner->counter_set)->key.heap &&
                                            accounts_counter_set(accounts, outer->counter_set)->key.pool;
}

static void put_in_order(struct sorted_blocks *sorted_blocks, const struct accounts *accounts)
{
    sort_by_address(sorted_blocks->blocks, sorted_blocks->count, MAX(sorted_blocks->count / SLICES, SMALLEST_SLICE));
    for (size_t next = 1; next < sorted_blocks->count; next++) {
        for (struct live_block *block = sorted_blocks->blocks + next;
             block > sorted_blocks->blocks && block[-1].address == block->address && holds(accounts, block, block - 1);
             block--) {
            struct live_block inner = block[-1];

            block[-1] = *block;
            *block = inner;
        }
    }
}

void sorted_blocks_borrow(struct sorted_blocks *sorted_blocks, struct accounts *accounts)
{
    size_t total = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        total += accounts->states[heap].blocks.count;
    *sorted_blocks = (struct sorted_blocks){.blocks = memory_resize(NULL, total + 1, sizeof *sorted_blocks->blocks),
                                            .lender = accounts};
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        struct live_set *set = &accounts->states[heap].blocks;
        void *kept = set->blocks;

        if (accounts->heaps[heap].sample_bytes)
            continue;
        for (size_t index = 0; index < set->capacity; index++) {
            sorted_blocks->blocks[sorted_blocks->count] = set->blocks[index];
            sorted_blocks->count += set->blocks[index].address != 0;
            kept = memory_release_pages(kept, &set->blocks[index]);
        }
        free(set->blocks);
        set->blocks = NULL;
    }
    put_in_order(sorted_blocks, accounts);
}

void sorted_blocks_outline(struct sorted_blocks *sorted_blocks, const struct accounts *accounts, uint64_t page_size)
{
    CLEANUP(map_deinit) struct map by_page = {0};
    VECTOR(struct live_block) pairs = {0}; /* the first to begin in a page, and the last of those to end */

    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        const struct live_set *set = &accounts->states[heap].blocks;

        for (const struct live_block *block = set->blocks; set->count && block < set->blocks + set->capacity; block++) {
            uint32_t end = block->address ? map_get(&by_page, block->address / page_size) : 0;

            if (end && pairs.items) {
                struct live_block *pair = &pairs.items[end - 2];

                if (block->address < pair->address || (block->address == pair->address && holds(accounts, block, pair)))
                    pair[0] = *block;
                if (sorted_blocks_block_end(block) > sorted_blocks_block_end(&pair[1]))
                    pair[1] = *block;
            } else if (block->address) {
                *VECTOR_ADD(&pairs) = *block;
                *VECTOR_ADD(&pairs) = *block;
                map_put(&by_page, block->address / page_size, (uint32_t)pairs.count);
            }
        }
    }
    *sorted_blocks = (struct sorted_blocks){.blocks = pairs.items};
    for (size_t index = 0; index < pairs.count; index++)
        if (index % 2 == 0 || sorted_blocks_block_end(&pairs.items[index]) >
                                  sorted_blocks_block_end(&sorted_blocks->blocks[sorted_blocks->count - 1]))
            sorted_blocks->blocks[sorted_blocks->count++] = pairs.items[index];
    put_in_order(sorted_blocks, accounts);
}

/* A set is in the order of the hash, so a slice of the hashes touches only its share of the set's pages. */
static void put_back(struct sorted_blocks *sorted_blocks, struct accounts *accounts)
{
    uint64_t slices = MIN(sorted_blocks->count / SMALLEST_SLICE + 1, SLICES);

    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        struct live_set *set = &accounts->states[heap].blocks;

        if (!accounts->heaps[heap].sample_bytes)
            set->blocks = set->capacity ? memory_allocate(set->capacity, sizeof *set->blocks) : NULL;
    }
    size_t starts[SLICES + 1] = {0};
    starts[slices] = sorted_blocks->count;
    for (uint64_t step = SLICES / 2; step; step /= 2)
        for (uint64_t slice = step; slice < slices; slice += 2 * step)
            starts[slice] = starts[slice - step] + partition(sorted_blocks->blocks + starts[slice - step],
                                                             starts[MIN(slice + step, slices)] - starts[slice - step],
                                                             true, UINT64_MAX / slices * slice);
    void *kept = sorted_blocks->blocks;
    for (const struct live_block *block = sorted_blocks->blocks; block < sorted_blocks->blocks + sorted_blocks->count;
         block++) {
        *live_set_slot(&accounts->states[accounts_counter_set(accounts, block->counter_set)->key.heap].blocks,
                       block->address) = *block;
        kept = memory_release_pages(kept, block);
    }
}

void sorted_blocks_deinit(struct sorted_blocks *sorted_blocks)
{
    if (sorted_blocks->lender)
        put_back(sorted_blocks, sorted_blocks->lender);
    free(sorted_blocks->blocks);
    *sorted_blocks = (struct sorted_blocks){0};
}
