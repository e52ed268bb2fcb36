#include "snapshot/heap_map.h"

#include "base/search.h"
#include "base/sort.h"

/* The index has a span for each 2 MiB of addresses that a block touches, and in it an entry for each KiB. */
enum { SPAN_BITS = 21, ENTRY_BITS = 10, SPAN_ENTRIES = 1 << (SPAN_BITS - ENTRY_BITS), MOST_SPANS_OF_BLOCK = 1 << 9 };

struct heap_span {
    uint32_t first;    /* the first block that ends above the span's start */
    uint32_t end;      /* the first that begins at or above its end */
    uint32_t *entries; /* the last block that begins by each entry's start, or else the first; NULL if there are few */
};

void heap_map_init(struct heap_map *map, size_t most_blocks)
{
    map->most_blocks = MIN(most_blocks, (size_t)HEAP_MAP_MOST_BLOCKS);
    map->sorted_blocks = 1;
    VECTOR_ADD(&map->blocks);
    VECTOR_ADD(&map->types);
}

static void drop_index(struct heap_map *map)
{
    VECTOR_EACH (span, &map->spans)
        free(span->entries);
    VECTOR_FREE(&map->spans);
    map_deinit(&map->span_numbers);
}

void heap_map_deinit(struct heap_map *map)
{
    drop_index(map);
    VECTOR_EACH (type, &map->types) {
        free(type->name);
        free(type->module);
    }
    VECTOR_FREE(&map->types);
    VECTOR_FREE(&map->blocks);
    VECTOR_FREE(&map->claims);
    VECTOR_FREE(&map->large_sizes);
    map_deinit(&map->large_numbers);
    *map = (struct heap_map){0};
}

void heap_map_add(struct heap_map *map, uint64_t address, uint64_t size, enum block_origin origin)
{
    uint64_t first_word = address / WORD;
    uint64_t words = MAX((address % WORD + size) / WORD, 1);

    if (!first_word || (first_word | words | (first_word + words)) >> BLOCK_ADDRESS_BITS)
        return;
    if (map->blocks.count > map->most_blocks) {
        map->is_full = true;
        return;
    }
    if (words >= BLOCK_MOST_WORDS)
        *VECTOR_FOR_KEY(&map->large_sizes, &map->large_numbers, first_word * WORD) = words * WORD;
    *VECTOR_ADD(&map->blocks) =
        (struct heap_block){.first_word = first_word, .words = MIN(words, BLOCK_MOST_WORDS), .origin = origin};
}

void heap_map_claim(struct heap_map *map, uint64_t start, uint64_t end, enum block_origin origin)
{
    struct heap_claim *last = map->claims.count > map->sorted_claims ? &map->claims.items[map->claims.count - 1] : NULL;

    if (last && last->end == start && last->origin == origin)
        last->end = MAX(start, end);
    else if (start < end)
        *VECTOR_ADD(&map->claims) = (struct heap_claim){start, end, origin};
}

static uint64_t end_of(const struct heap_map *map, const struct heap_block *block)
{
    return heap_block_address(block) + heap_map_size(map, block);
}

static size_t end_of_sorted_run(const struct heap_map *map, size_t start)
{
    const struct heap_block *blocks = map->blocks.items;
    size_t end = start + 1;

    while (end < map->blocks.count && blocks[end - 1].first_word <= blocks[end].first_word)
        end++;
    return end;
}

/* How many of `count` sorted blocks begin at or below a word. The loop has no branch for the processor to guess. */
static inline size_t count_up_to(const struct heap_block *blocks, size_t count, uint64_t word)
{
    const struct heap_block *base = blocks;

    if (!count)
        return 0;
    for (; count > 1; count -= count / 2)
        base += base[count / 2].first_word <= word ? count / 2 : 0;
    return (size_t)(base - blocks) + (base->first_word <= word);
}

/* Merges two neighbouring runs from their ends, with a copy of the upper one. */
static void merge_runs(struct heap_block *blocks, size_t start, size_t middle, size_t end)
{
    size_t left = end - middle;
    AUTO_FREE struct heap_block *upper = memory_resize(NULL, left, sizeof *upper);

    memcpy(upper, blocks + middle, left * sizeof *upper);
    while (left) {
        if (middle > start && blocks[middle - 1].first_word > upper[left - 1].first_word) {
            size_t staying = start + count_up_to(blocks + start, middle - start, upper[left - 1].first_word);

            end -= middle - staying;
            memmove(blocks + end, blocks + staying, (middle - staying) * sizeof *blocks);
            middle = staying;
        }
        blocks[--end] = upper[--left];
    }
}

/* Each finder adds a few long runs that are in order already, which qsort would not use. */
static void sort_blocks(struct heap_map *map)
{
    for (bool has_merged = true; has_merged;) {
        has_merged = false;
        for (size_t start = map->sorted_blocks; start < map->blocks.count;) {
            size_t middle = end_of_sorted_run(map, start);

            if (middle == map->blocks.count)
                break;
            size_t end = end_of_sorted_run(map, middle);
            merge_runs(map->blocks.items, start, middle, end);
            has_merged = true;
            start = end;
        }
    }
    if (map->sorted_blocks > 1 && map->sorted_blocks < map->blocks.count)
        merge_runs(map->blocks.items, 1, map->sorted_blocks, map->blocks.count);
}

static void drop_overlaps(struct heap_map *map)
{
    struct heap_block *blocks = map->blocks.items;
    size_t count = map->blocks.count;
    uint64_t end = 0;
    size_t kept = 1;

    for (size_t number = 1; number < count; number++) {
        if (heap_block_address(&blocks[number]) < end)
            continue;
        end = end_of(map, &blocks[number]);
        if (kept != number)
            blocks[kept] = blocks[number];
        kept++;
    }
    map->blocks.count = kept;
    map->sorted_blocks = kept;
    map->lowest = kept > 1 ? heap_block_address(&blocks[1]) : 0;
    map->extent = end - map->lowest;
}

static void sort_claims(struct heap_map *map)
{
    uint64_t end = 0;

    VECTOR_SORT_BY(&map->claims, start, SORT_ASCENDING);
    VECTOR_EACH (claim, &map->claims) {
        claim->start = MAX(claim->start, end);
        end = MAX(end, claim->end);
    }
    VECTOR_KEEP_IF(claim, &map->claims, claim->start < claim->end);
    map->sorted_claims = map->claims.count;
}

static void fill_entries(const struct heap_map *map, struct heap_span *span, uint64_t start)
{
    enum { FEW_BLOCKS = 256 };
    const struct heap_block *blocks = map->blocks.items;
    uint32_t block = span->first;
    uint32_t end = span->end;

    if (end - block < FEW_BLOCKS)
        return;
    span->entries = memory_allocate(SPAN_ENTRIES + 1, sizeof *span->entries);
    for (uint64_t entry = 0; entry <= SPAN_ENTRIES; entry++) {
        uint64_t word = (start + (entry << ENTRY_BITS)) / WORD;

        while (block + 1 < end && blocks[block + 1].first_word <= word)
            block++;
        span->entries[entry] = block;
    }
}

/* A reservation of terabytes would need too many spans, so a block has them only for its first GiB and its end. */
static void build_index(struct heap_map *map)
{
    const struct heap_block *blocks = map->blocks.items;
    uint32_t count = (uint32_t)map->blocks.count;
    uint64_t span = 0;

    drop_index(map);
    for (uint32_t first = 1; first < count; span++) {
        uint64_t own_span = heap_block_address(&blocks[first]) >> SPAN_BITS;

        span = MAX(span, own_span);
        if (span - own_span > MOST_SPANS_OF_BLOCK) {
            map->has_huge_blocks = true;
            span = (end_of(map, &blocks[first]) - 1) >> SPAN_BITS;
        }
        uint64_t span_end = (span + 1) << SPAN_BITS;
        uint32_t end = first + (uint32_t)count_up_to(blocks + first, count - first, span_end / WORD - 1);
        struct heap_span *added = VECTOR_FOR_KEY(&map->spans, &map->span_numbers, span);

        *added = (struct heap_span){.first = first, .end = end};
        fill_entries(map, added, span << SPAN_BITS);
        first = end_of(map, &blocks[end - 1]) > span_end ? end - 1 : end;
    }
}

static void arrange_blocks(struct heap_map *map)
{
    sort_blocks(map);
    drop_overlaps(map);
    build_index(map);
}

void heap_map_finish(struct heap_map *map)
{
    sort_claims(map);
    if (map->sorted_blocks != map->blocks.count)
        arrange_blocks(map);
}

void heap_map_finish_without(struct heap_map *map, const struct map *addresses)
{
    size_t sorted = map->sorted_blocks;
    size_t kept = 1;

    for (size_t number = 1; number < map->blocks.count; number++) {
        const struct heap_block *block = &map->blocks.items[number];

        if (block->origin != ORIGIN_MALLOC || !map_get(addresses, heap_block_address(block)))
            map->blocks.items[kept++] = *block;
        else if (number < sorted)
            map->sorted_blocks--;
    }
    map->blocks.count = kept;
    sort_claims(map);
    arrange_blocks(map);
}

void heap_map_fold(const struct heap_map *map, struct heap_block *object, struct heap_block *part)
{
    if (!map->folds_parts || object->folded_words || part->is_folded || part->folded_words ||
        part->words >> BLOCK_FOLDED_BITS)
        return;
    object->folded_words = part->words;
    part->is_folded = true;
}

void heap_map_drop_folded(struct heap_map *map)
{
    VECTOR_KEEP_IF(block, &map->blocks, !block->is_folded);
    if (map->sorted_blocks == map->blocks.count)
        return;
    map->sorted_blocks = map->blocks.count;
    map->blocks.capacity = map->blocks.count;
    map->blocks.items = memory_resize(map->blocks.items, map->blocks.count, sizeof *map->blocks.items);
    build_index(map);
}

uint32_t heap_map_find(const struct heap_map *map, uint64_t address)
{
    uint32_t span_number = map_get(&map->span_numbers, address >> SPAN_BITS);
    const struct heap_block *blocks = map->blocks.items;
    size_t first = 1;
    size_t end = map->sorted_blocks;

    if (span_number) {
        const struct heap_span *span = &map->spans.items[span_number - 1];
        size_t entry = (address >> ENTRY_BITS) % SPAN_ENTRIES;

        first = span->entries ? span->entries[entry] : span->first;
        end = span->entries ? span->entries[entry + 1] + 1 : span->end;
    } else if (!map->has_huge_blocks) {
        return 0;
    }
    size_t below = count_up_to(blocks + first, end - first, address / WORD);
    return below && address < end_of(map, &blocks[first + below - 1]) ? (uint32_t)(first + below - 1) : 0;
}

static const uint32_t *find_entry(const struct heap_map *map, uint64_t address)
{
    uint32_t span_number = map_get(&map->span_numbers, address >> SPAN_BITS);
    const uint32_t *entries = span_number ? map->spans.items[span_number - 1].entries : NULL;

    return entries ? &entries[(address >> ENTRY_BITS) % SPAN_ENTRIES] : NULL;
}

void heap_map_prefetch(const struct heap_map *map, const uint64_t *addresses, size_t count)
{
    enum { BLOCKS_PER_LINE = 5, MOST_BLOCKS = 40 };

    for (size_t index = 0; index < count; index++)
        __builtin_prefetch(find_entry(map, addresses[index]));
    for (size_t index = 0; index < count; index++) {
        const uint32_t *entry = find_entry(map, addresses[index]);

        if (!entry)
            continue;
        for (uint32_t block = entry[0]; block < MIN(entry[1], entry[0] + MOST_BLOCKS); block += BLOCKS_PER_LINE)
            __builtin_prefetch(&map->blocks.items[block]);
        __builtin_prefetch(&map->blocks.items[entry[1]]);
    }
}

const struct heap_claim *heap_map_seek_claim(const struct heap_map *map, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, map->sorted_claims, map->claims.items[index].end <= address);

    return below < map->sorted_claims ? &map->claims.items[below] : NULL;
}

uint64_t heap_map_next_gap(const struct heap_map *map, uint64_t *start, uint64_t end)
{
    while (*start < end) {
        const struct heap_claim *claim = heap_map_seek_claim(map, *start);

        if (!claim || claim->start > *start)
            return claim ? MIN(claim->start, end) : end;
        *start = claim->end;
    }
    return *start;
}

uint32_t heap_map_add_type(struct heap_map *map, enum type_kind kind, const char *name, const char *module,
                           uint64_t address)
{
    if (map->types.count >> BLOCK_TYPE_BITS)
        return 0;
    *VECTOR_ADD(&map->types) = (struct block_type){kind, text_copy(name), text_copy(module), address};
    return (uint32_t)map->types.count - 1;
}
