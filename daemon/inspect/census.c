#include "daemon/inspect/census.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, ADDRESS_BITS = 64 };

/* A radix sort, since there may be many millions. Most bits are the same in all addresses. */
static void sort_by_address(struct census *census)
{
    struct census_block *spare = memory_resize(NULL, census->count + 1, sizeof *spare);
    uint64_t varying = 0;

    for (size_t index = 0; index < census->count; index++)
        varying |= census->blocks[index].address ^ census->blocks->address;
    for (unsigned shift = 0; shift < ADDRESS_BITS && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        struct census_block *unsorted = census->blocks;

        shift += (unsigned)__builtin_ctzll(varying >> shift);
        for (size_t index = 0; index < census->count; index++)
            places[(unsorted[index].address >> shift) % DIGITS + 1]++;
        for (size_t digit = 0; digit < DIGITS; digit++)
            places[digit + 1] += places[digit];
        for (size_t index = 0; index < census->count; index++)
            spare[places[(unsorted[index].address >> shift) % DIGITS]++] = unsorted[index];
        census->blocks = spare;
        spare = unsorted;
    }
    free(spare);
}

static bool holds(const struct ledger *ledger, const struct census_block *outer, const struct census_block *inner)
{
    return outer->size != inner->size
               ? outer->size > inner->size
               : ledger_tally(ledger, outer->tally)->key.pool == ledger_tally(ledger, inner->tally)->key.heap &&
                     ledger_tally(ledger, outer->tally)->key.pool;
}

void census_init(struct census *census, const struct ledger *ledger)
{
    size_t total = 0;

    for (size_t heap = 0; heap < ledger->heap_count; heap++)
        total += ledger->states[heap].blocks.count;
    *census = (struct census){.blocks = memory_resize(NULL, total + 1, sizeof *census->blocks)};
    for (size_t heap = 0; heap < ledger->heap_count; heap++) {
        const struct live_set *set = &ledger->states[heap].blocks;

        for (const struct live_block *block = set->blocks; set->count && block < set->blocks + set->capacity; block++)
            if (block->address)
                census->blocks[census->count++] =
                    (struct census_block){block->address, block->size, block->tally, block->allocated_ms};
    }
    sort_by_address(census);
    for (struct census_block *next = census->blocks + 1; next < census->blocks + census->count; next++) {
        for (struct census_block *block = next;
             block > census->blocks && block[-1].address == block->address && holds(ledger, block, block - 1);
             block--) {
            struct census_block inner = block[-1];

            block[-1] = *block;
            *block = inner;
        }
    }
}

void census_deinit(struct census *census)
{
    free(census->blocks);
    *census = (struct census){0};
}
