#include "daemon/inspect/resident_series.h"

struct heap_meter {
    struct resident_log *log;
    struct accounts *accounts;
    const struct address_space *space;
    struct resident_heap *heaps;
};

static void add_to_stack(const struct heap_meter *meter, enum resident_kind kind, struct counter_set_key key,
                         struct resident_point amount)
{
    const struct heap_row *heap = &meter->accounts->heaps[key.heap];

    resident_log_add(meter->log, (struct resident_key){kind, key.heap, key.stack_id, heap->traits.holds_ranges},
                     heap->name, amount);
}

/* Small blocks are taken to be resident, so only the pages of the large ones are looked up. */
static void measure_blocks(const struct heap_meter *meter, size_t heap)
{
    struct accounts *accounts = meter->accounts;
    struct heap_state *state = &accounts->states[heap];
    struct resident_heap *resident_heap = &meter->heaps[heap];
    const struct map *large = &state->large_blocks;

    resident_heap->own_blocks = accounts->heaps[heap].live_bytes - state->pooled_bytes;
    resident_heap->pooled_blocks = state->pooled_bytes;
    for (size_t index = 0; index < large->capacity; index++) {
        if (!large->entries[index].value)
            continue;
        const struct live_block *block = live_set_slot(&state->blocks, large->entries[index].key);
        struct counter_set_key key = *accounts_key(accounts, block);
        uint64_t weight = accounts_weight(accounts, block);
        uint64_t resident = address_space_resident(meter->space, block->address, block->address + block->size);
        uint64_t absent = (block->size - resident) * weight;

        if (key.pool) {
            take_bytes(&resident_heap->pooled_blocks, absent);
            take_bytes(&meter->heaps[key.pool].free, absent);
        } else {
            take_bytes(&resident_heap->own_blocks, absent);
            add_to_stack(meter, RESIDENT_BLOCKS, key,
                         (struct resident_point){0, weight, block->size * weight, resident * weight});
        }
    }
}

static void measure_mapping(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first)
{
    const struct heap_meter *meter = context;
    const struct address_space *space = meter->space;

    if (block->counter_set >= BACKING_COUNTER_SET)
        return;
    struct counter_set_key key = *accounts_key(meter->accounts, block);
    struct resident_point amount = {0, is_first, end - start, address_space_resident(space, start, end)};
    if (key.pool) {
        take_bytes(&meter->heaps[key.pool].free, amount.bytes - amount.resident_bytes);
        return;
    }
    if (!key.of_file)
        add_to_stack(meter, RESIDENT_BLOCKS, key, amount);
    const struct memory_area *area = address_space_seek(space, start);
    if (area && area->start <= start && area->kind == AREA_SHARED) {
        amount.resident_bytes = address_space_count(space, start, end, PAGE_RESIDENT, PAGE_RESIDENT);
        add_to_stack(meter, RESIDENT_SHARED, key, amount);
    }
}

/* All of a heap's memory starts out as free. An allocator's is known by its addresses. A pool's is what it took from
 * other heaps, less what the other measurements find not to be resident. */
static void measure_backing(const struct heap_meter *meter)
{
    const struct accounts *accounts = meter->accounts;

    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (accounts->states[heap].kind == WIRE_KIND_POOL)
            meter->heaps[heap].free = (uint64_t)MAX(accounts->heaps[heap].reserved_bytes, 0);
    VECTOR_EACH (area, &meter->space->areas)
        if (area->kind == AREA_ALLOCATOR && !area->is_hugetlb)
            meter->heaps[area->heap].free += address_space_resident(meter->space, area->start, area->end);
}

struct resident_heap *resident_heaps_measure(struct resident_log *log, struct accounts *accounts,
                                             const struct address_space *space)
{
    struct resident_heap *heaps = memory_allocate(accounts->heap_count, sizeof *heaps);
    struct heap_meter meter = {log, accounts, space, heaps};

    measure_backing(&meter);
    mappings_visit(&accounts->mappings, measure_mapping, &meter);
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (!accounts->heaps[heap].traits.holds_ranges && accounts->states[heap].kind != WIRE_KIND_DECLARED)
            measure_blocks(&meter, heap);
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        uint64_t live = heaps[heap].own_blocks + heaps[heap].pooled_blocks;

        take_bytes(&heaps[heap].free, live);
        add_to_stack(&meter, RESIDENT_FREE, (struct counter_set_key){.heap = (uint8_t)heap},
                     (struct resident_point){0, accounts->heaps[heap].live_blocks, live, heaps[heap].free});
    }
    return heaps;
}
