#include "daemon/inspect/resident_heaps.h"

#include <sys/param.h>

struct measuring {
    struct resident_log *log;
    struct accounts *accounts;
    const struct areas *areas;
    struct heap_residence *heaps;
    uint64_t *backing; /* by heap: the resident memory in which its blocks lie */
};

static void subtract(uint64_t *amount, uint64_t bytes)
{
    *amount -= MIN(*amount, bytes);
}

static void add_to_stack(const struct measuring *measuring, enum resident_kind kind, struct counter_set_key key,
                         struct resident_point amount)
{
    struct resident_point *sum = resident_log_sum(measuring->log, (struct resident_key){kind, key.heap, key.stack_id},
                                                  measuring->accounts->heaps[key.heap].name);

    sum->blocks += amount.blocks;
    sum->bytes += amount.bytes;
    sum->resident_bytes += amount.resident_bytes;
}

static void measure_blocks(const struct measuring *measuring, size_t heap)
{
    struct accounts *accounts = measuring->accounts;
    struct heap_state *state = &accounts->states[heap];
    struct heap_residence *residence = &measuring->heaps[heap];
    const struct map *large = &state->large_blocks;

    residence->own_blocks = accounts->heaps[heap].live_bytes - state->pooled_bytes;
    residence->pooled_blocks = state->pooled_bytes;
    for (size_t index = 0; index < large->capacity; index++) {
        if (!large->entries[index].value)
            continue;
        const struct live_block *block = live_set_slot(&state->blocks, large->entries[index].key);
        struct counter_set_key key = accounts_counter_set(accounts, block->counter_set)->key;
        uint64_t weight = accounts_weight(accounts, block);
        uint64_t resident = areas_count_resident(measuring->areas, block->address, block->address + block->size);
        uint64_t absent = (block->size - resident) * weight;

        if (key.pool) {
            subtract(&residence->pooled_blocks, absent);
            subtract(&measuring->backing[key.pool], absent);
        } else {
            subtract(&residence->own_blocks, absent);
            add_to_stack(measuring, RESIDENT_BLOCKS, key,
                         (struct resident_point){0, weight, block->size * weight, resident * weight});
        }
    }
}

static void measure_mapping(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first)
{
    const struct measuring *measuring = context;
    const struct areas *areas = measuring->areas;

    if (block->counter_set >= BACKING_COUNTER_SET)
        return;
    struct counter_set_key key = accounts_counter_set(measuring->accounts, block->counter_set)->key;
    struct resident_point amount = {0, is_first, end - start, areas_count_resident(areas, start, end)};
    if (key.pool) {
        subtract(&measuring->backing[key.pool], amount.bytes - amount.resident_bytes);
        return;
    }
    if (!key.of_file)
        add_to_stack(measuring, RESIDENT_BLOCKS, key, amount);
    const struct area *area = areas_seek(areas, start);
    if (area < areas->list.items + areas->list.count && area->start <= start && area->kind == AREA_SHARED) {
        amount.resident_bytes = areas_count(areas, start, end, PAGE_RESIDENT, PAGE_RESIDENT);
        add_to_stack(measuring, RESIDENT_SHARED, key, amount);
    }
}

/* An allocator's memory is known by its addresses. A pool's is what it took from other heaps, less what the other
 * measurements find not to be resident. */
static void measure_backing(const struct measuring *measuring)
{
    const struct accounts *accounts = measuring->accounts;

    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (accounts->states[heap].kind == WIRE_KIND_POOL)
            measuring->backing[heap] = (uint64_t)MAX(accounts->heaps[heap].reserved_bytes, 0);
    VECTOR_EACH (area, &measuring->areas->list)
        if (area->kind == AREA_ALLOCATOR && !area->is_hugetlb)
            measuring->backing[area->counter_set - BACKING_COUNTER_SET] +=
                areas_count_resident(measuring->areas, area->start, area->end);
}

struct heap_residence *resident_heaps_measure(struct resident_log *log, struct accounts *accounts,
                                              const struct areas *areas)
{
    AUTO_FREE uint64_t *backing = memory_allocate(accounts->heap_count, sizeof *backing);
    struct heap_residence *heaps = memory_allocate(accounts->heap_count, sizeof *heaps);
    struct measuring measuring = {log, accounts, areas, heaps, backing};

    measure_backing(&measuring);
    mappings_visit(&accounts->mappings, measure_mapping, &measuring);
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (heap != HEAP_MMAP && accounts->states[heap].kind != WIRE_KIND_DECLARED)
            measure_blocks(&measuring, heap);
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        uint64_t live = heaps[heap].own_blocks + heaps[heap].pooled_blocks;

        heaps[heap].free = backing[heap];
        subtract(&heaps[heap].free, live);
        add_to_stack(&measuring, RESIDENT_FREE, (struct counter_set_key){.heap = (uint8_t)heap},
                     (struct resident_point){0, accounts->heaps[heap].live_blocks, live, heaps[heap].free});
    }
    return heaps;
}
