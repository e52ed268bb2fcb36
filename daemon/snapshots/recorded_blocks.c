#include "daemon/snapshots/recorded_blocks.h"

enum { SLOTS_PER_SLICE = 1 << 15 };

#define HASHES (UINT64_C(1) << 32)

_Static_assert(WIRE_MAX_HEAPS <= 1 << RECORDED_HEAP_BITS, "a heap's number fits");

struct listing {
    struct recorded_blocks *blocks;
    const struct accounts *accounts;
};

static size_t count_blocks(const struct accounts *accounts)
{
    size_t count = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        count += accounts->states[heap].blocks.count;
    return count;
}

uint64_t recorded_blocks_estimate_bytes(const struct accounts *accounts)
{
    return (uint64_t)count_blocks(accounts) * sizeof(struct recorded_block);
}

static void add_block(const struct listing *listing, const struct live_block *block, uint64_t address, uint64_t size)
{
    if (block->number >= listing->blocks->earlier_blocks || address >> RECORDED_ADDRESS_BITS ||
        size >> RECORDED_SIZE_BITS)
        return;
    const struct counter_set_key *key = accounts_key(listing->accounts, block);
    if (!key->pool && !key->of_file)
        *VECTOR_ADD(listing->blocks) =
            (struct recorded_block){address, size, key->heap, block->is_sample, key->stack_id};
}

static void add_piece(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first UNUSED)
{
    if (block->counter_set < BACKING_COUNTER_SET)
        add_block(context, block, start, end - start);
}

/* Adds the blocks whose hashes lie in a range. A live set may be resized between two slices, but it is always in the
 * order of the hashes, except that a block may have moved on through a run of occupied slots. */
static void add_hashes(const struct listing *listing, const struct live_set *set, uint64_t first_hash,
                       uint64_t end_hash)
{
    size_t index = (size_t)(first_hash * set->capacity / HASHES);
    size_t homes = (size_t)((end_hash - 1) * set->capacity / HASHES) - index + 1;

    for (size_t visited = 0; visited < set->capacity; visited++, index = live_set_next(set, index)) {
        const struct live_block *block = &set->blocks[index];
        uint64_t hash = live_set_hash(block->address);

        if (!block->address && visited >= homes)
            return;
        if (block->address && hash >= first_hash && hash < end_hash)
            add_block(listing, block, block->address, block->size);
    }
}

bool recorded_blocks_add_slice(struct recorded_blocks *blocks, const struct accounts *accounts)
{
    struct listing listing = {blocks, accounts};
    const struct heap_row *heap = &accounts->heaps[blocks->next_heap];
    const struct heap_state *state = &accounts->states[blocks->next_heap];
    uint64_t end_hash = HASHES;

    if (!blocks->capacity)
        VECTOR_RESERVE(blocks, count_blocks(accounts));
    blocks->heaps[blocks->next_heap] =
        (struct recorded_heap){heap->sample_bytes, heap->traits.holds_ranges, heap_state_is_allocator(state)};
    if (heap->traits.holds_ranges) {
        mappings_visit(&accounts->mappings, add_piece, &listing);
    } else if (state->blocks.count && heap->traits.is_host_memory) {
        end_hash = MIN(blocks->next_hash + HASHES * SLOTS_PER_SLICE / state->blocks.capacity, HASHES);
        add_hashes(&listing, &state->blocks, blocks->next_hash, end_hash);
    }
    blocks->next_hash = end_hash % HASHES;
    if (end_hash == HASHES)
        blocks->next_heap++;
    return blocks->next_heap == accounts->heap_count;
}

uint64_t recorded_blocks_weight(const struct recorded_blocks *blocks, const struct recorded_block *block)
{
    uint64_t index = (uint64_t)(block - blocks->items);

    return block->is_sample ? weight_of_sample(block->size, index, blocks->heaps[block->heap].sample_bytes) : 1;
}
