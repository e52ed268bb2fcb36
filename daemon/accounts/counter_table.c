#include "daemon/accounts/counter_table.h"

enum {
    FIRST_COUNTER_SETS = 16,
    GROUPS_PER_SLAB = COUNTER_SETS_PER_BLOB / COUNTER_SETS_PER_GROUP,
    OWNER_IS_NOT_A_THREAD = 1 << 7, /* a bit of a packed key that no size class has */
};

static NOINLINE uint32_t add(struct counter_table *table, uint64_t packed_key, struct counter_set_key key)
{
    uint32_t number = table->count++;

    if (number % COUNTER_SETS_PER_BLOB == 0) {
        *VECTOR_ADD(&table->slabs) =
            memory_resize(NULL, number ? COUNTER_SETS_PER_BLOB : FIRST_COUNTER_SETS, sizeof(struct counter_set));
        for (size_t group = 0; group < GROUPS_PER_SLAB; group++)
            VECTOR_ADD(&table->changes);
    } else if (number >= FIRST_COUNTER_SETS && number < COUNTER_SETS_PER_BLOB && powerof2(number)) {
        table->slabs.items[0] = memory_resize(table->slabs.items[0], 2 * (size_t)number, sizeof(struct counter_set));
    }
    *counter_table_get(table, number) = (struct counter_set){.key = key, .floor = UINT64_MAX};
    map_put(&table->numbers, packed_key, number + 1);
    return number;
}

static uint32_t find_owner_key(struct counter_table *table, struct counter_set_key key)
{
    uint32_t place = (uint32_t)key.of_file << 16 | (uint32_t)key.pool << 8 | key.heap;

    return map_number(&table->owner_keys, map_key_of_pair(key.thread, place));
}

uint32_t counter_table_find(struct counter_table *table, const struct origin *origin, uint64_t size, bool of_file)
{
    struct counter_set_key key = {origin->stack_id,    origin->thread, origin->heap,           size_class_of(size),
                                  origin_pool(origin), of_file,        origin_function(origin)};
    bool is_plain_malloc = key.heap == HEAP_MALLOC && !key.pool;
    uint64_t packed_key =
        is_plain_malloc ? counter_table_pack_key(origin, key.thread, size)
                        : counter_table_pack_key(origin, find_owner_key(table, key), size) | OWNER_IS_NOT_A_THREAD;
    uint32_t found = map_get(&table->numbers, packed_key);
    uint32_t number = found ? found - 1 : add(table, packed_key, key);

    counter_table_prefetch(table, number);
    return number;
}

void counter_table_save(struct counter_table *table, const struct heap_row *heaps, struct batch *batch)
{
    for (size_t slab = 0; slab < table->slabs.count; slab++) {
        uint8_t *changes = &table->changes.items[slab * GROUPS_PER_SLAB];
        uint8_t any_change = 0;

        for (size_t group = 0; group < GROUPS_PER_SLAB; group++) {
            any_change |= changes[group];
            changes[group] &= ~CHANGED_SINCE_SAVE;
        }
        if (any_change & CHANGED_SINCE_SAVE)
            batch_put_counter_set_blob(batch, heaps->process_id, slab, table->slabs.items[slab],
                                       MIN(table->count - slab * COUNTER_SETS_PER_BLOB, COUNTER_SETS_PER_BLOB), heaps);
    }
}

void counter_table_keep_floor(struct counter_table *table, uint32_t number)
{
    uint64_t floor = counter_table_get(table, number)->floor;
    uint64_t *kept = VECTOR_AT(&table->floors, number);

    if (!*kept || floor < *kept)
        *kept = floor + 1;
}

uint64_t counter_table_take_floor(struct counter_table *table, uint32_t number)
{
    const struct counter_set *counter_set = counter_table_get(table, number);
    uint64_t floor = MIN(counter_set->floor, counter_set->live_bytes);

    if (number >= table->floors.count || !table->floors.items[number])
        return floor;
    floor = MIN(floor, table->floors.items[number] - 1);
    table->floors.items[number] = 0;
    return floor;
}

void counter_table_deinit(struct counter_table *table)
{
    VECTOR_FREE(&table->floors);
    VECTOR_FREE_EACH(&table->slabs, free);
    VECTOR_FREE(&table->changes);
    map_deinit(&table->numbers);
    map_deinit(&table->owner_keys);
}
