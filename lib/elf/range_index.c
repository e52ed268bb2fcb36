#include "elf/range_index.h"

#include "base/search.h"

enum { DIGIT_BITS = 10, DIGIT_VALUES = 1 << DIGIT_BITS, DIGIT_MASK = DIGIT_VALUES - 1, START_BITS = 64 };

void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t value)
{
    *VECTOR_ADD(&index->ranges) = (struct range){start, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX, value};
}

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
    size_t places[DIGIT_VALUES] = {0};
    size_t total = 0;

    for (size_t index = 0; index < count; index++)
        places[(from[index].start >> shift) & DIGIT_MASK]++;
    for (size_t digit = 0; digit < DIGIT_VALUES; digit++) {
        size_t members = places[digit];

        places[digit] = total;
        total += members;
    }
    for (size_t index = 0; index < count; index++)
        to[places[(from[index].start >> shift) & DIGIT_MASK]++] = from[index];
}

/* A radix sort: it is stable, and several times as fast as qsort on the symbols of a large library. */
void range_index_sort(struct range_index *index)
{
    size_t count = index->ranges.count;
    uint64_t varying = 0;

    VECTOR_EACH (range, &index->ranges)
        varying |= range->start ^ index->ranges.items[0].start;
    if (!varying)
        return;
    AUTO_FREE struct range *spare = memory_resize(NULL, count, sizeof *spare);
    for (unsigned shift = 0; shift < START_BITS && varying >> shift; shift += DIGIT_BITS) {
        struct range *sorted = spare;

        sort_by_digit(index->ranges.items, sorted, count, shift);
        spare = index->ranges.items;
        index->ranges.items = sorted;
    }
    index->ranges.capacity = count;
}

/* Follows links until a range holds `point`. A position is an index plus one, and its range starts by `point`. */
static uint32_t follow_links(const struct range_index *index, uint32_t position, uint64_t point)
{
    const struct range *ranges = index->ranges.items;

    while (position && point - ranges[position - 1].start >= ranges[position - 1].size)
        position = index->links[position - 1];
    return position;
}

void range_index_link(struct range_index *index)
{
    free(index->links);
    index->links = memory_allocate(index->ranges.count, sizeof *index->links);
    for (uint32_t position = 0; position < index->ranges.count; position++)
        index->links[position] = follow_links(index, position, index->ranges.items[position].start);
}

void range_index_deinit(struct range_index *index)
{
    VECTOR_FREE(&index->ranges);
    free(index->links);
    index->links = NULL;
}

static const struct range *range_before(const struct range_index *index, uint32_t position)
{
    return position ? &index->ranges.items[position - 1] : NULL;
}

const struct range *range_index_first(const struct range_index *index, uint64_t point)
{
    size_t started = BINARY_SEARCH(position, index->ranges.count, index->ranges.items[position].start <= point);

    return range_before(index, follow_links(index, (uint32_t)started, point));
}

const struct range *range_index_next(const struct range_index *index, const struct range *range, uint64_t point)
{
    return range_before(index, follow_links(index, index->links[range - index->ranges.items], point));
}
