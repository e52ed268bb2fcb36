#include "store/events/block_table.h"

enum { WORD_BITS = 64, FEWEST_COMPACTED = 4096, NUMBERS_PER_BUCKET = 2 };

#define NOT_FOUND SIZE_MAX

static void *item_at(const struct block_table *table, size_t index)
{
    return (char *)table->all.items + index * table->item_size;
}

static bool is_removed(const struct block_table *table, size_t index)
{
    return index / WORD_BITS < table->removed.count && table->removed.items[index / WORD_BITS] >> index % WORD_BITS & 1;
}

static uint64_t number_at(const struct block_table *table, size_t index)
{
    return index < table->numbers.count ? table->numbers.items[index] : table->next_number - (table->all.count - index);
}

static void fill_buckets(struct block_table *table)
{
    const uint64_t *numbers = table->numbers.items;
    uint64_t range = numbers[table->count - 1] - numbers[0];

    table->bucket_shift = 0;
    while (range >> table->bucket_shift > table->count / NUMBERS_PER_BUCKET + 1)
        table->bucket_shift++;
    for (size_t index = 0; index < table->count; index++)
        while (table->buckets.count <= MIN(numbers[index] - numbers[0], range) >> table->bucket_shift)
            *VECTOR_ADD(&table->buckets) = (uint32_t)index;
}

void block_table_compact(struct block_table *table)
{
    size_t kept = 0;

    VECTOR_RESERVE(&table->numbers, table->count);
    for (size_t index = 0; index < table->all.count; index++) {
        if (is_removed(table, index))
            continue;
        if (kept != index)
            memcpy(item_at(table, kept), item_at(table, index), table->item_size);
        table->numbers.items[kept++] = number_at(table, index);
    }
    table->all.count = kept;
    table->numbers.count = kept;
    table->removed.count = 0;
    table->buckets.count = 0;
    if (kept)
        fill_buckets(table);
}

void *block_table_add(struct block_table *table, uint64_t number)
{
    if (table->all.count - table->count > FEWEST_COMPACTED + table->count / 2)
        block_table_compact(table);
    /* After a gap, the numbers of the items so far no longer follow from `next_number`. */
    while (number != table->next_number && table->numbers.count < table->all.count) {
        uint64_t earlier = number_at(table, table->numbers.count);

        *VECTOR_ADD(&table->numbers) = earlier;
    }
    table->all.items = vector_grow(table->all.items, &table->all.capacity, table->all.count + 1, table->item_size);
    table->next_number = number + 1;
    table->count++;
    return item_at(table, table->all.count++);
}

static size_t search_older(const struct block_table *table, uint64_t number)
{
    const uint64_t *numbers = table->numbers.items;
    size_t end = table->numbers.count;

    if (!end || number < numbers[0] || number > numbers[end - 1])
        return NOT_FOUND;
    /* The numbers are distinct, so the block is no further from the end than its number is from the last one. */
    size_t start = end - 1 - MIN(numbers[end - 1] - number, end - 1);
    uint64_t bucket = (number - numbers[0]) >> table->bucket_shift;
    if (table->buckets.count && bucket < table->buckets.count - 1) {
        start = table->buckets.items[bucket];
        end = table->buckets.items[bucket + 1];
    }
    /* In a large table the number and the item both miss the cache, so fetch them at the same time. */
    __builtin_prefetch(item_at(table, start));
    __builtin_prefetch(item_at(table, end - 1));
    /* Unlike BINARY_SEARCH, this has no branch on the comparison, which would be mispredicted half of the time. */
    for (size_t left = end - start; left > 1; left -= left / 2)
        start += numbers[start + left / 2] <= number ? left / 2 : 0;
    return numbers[start] == number ? start : NOT_FOUND;
}

static size_t find_index(const struct block_table *table, uint64_t number)
{
    uint64_t from_last = table->next_number - 1 - number;
    bool is_young = from_last < table->all.count - table->numbers.count;
    size_t index = is_young ? table->all.count - 1 - from_last : search_older(table, number);

    return is_removed(table, index) ? NOT_FOUND : index;
}

void *block_table_find(const struct block_table *table, uint64_t number)
{
    size_t index = find_index(table, number);

    return index == NOT_FOUND ? NULL : item_at(table, index);
}

void *block_table_remove(struct block_table *table, uint64_t number)
{
    size_t index = find_index(table, number);

    if (index == NOT_FOUND)
        return NULL;
    *VECTOR_AT(&table->removed, index / WORD_BITS) |= UINT64_C(1) << index % WORD_BITS;
    table->count--;
    return item_at(table, index);
}

void block_table_clear(struct block_table *table)
{
    table->count = 0;
    table->all.count = 0;
    block_table_compact(table);
}

void block_table_deinit(struct block_table *table)
{
    free(table->all.items);
    free(table->numbers.items);
    free(table->removed.items);
    free(table->buckets.items);
}
