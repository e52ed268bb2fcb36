#include "snapshot/native/guessed_blocks.h"

#include "base/search.h"
#include "snapshot/native/unclaimed_memory.h"

enum {
    LONG_UNTOUCHED_RUN = 1 << 20, /* no piece reaches across this many bytes that were never written */
    CUT_ALIGNMENT = 16,           /* allocators align their blocks, so other pointers lead into the middle of one */
    OWN_FIELDS_REACH = 1 << 10,   /* a pointer to less than this far ahead of itself may be to its own block's fields */
    WORTH_CUTTING = 1 << 16,      /* less memory than this is left in whole stretches */
    /* The known blocks are read for pointers only if the memory to be cut is this large, or this part of all. */
    WORTH_READING_HEAP = 1 << 26,
    SHARE_WORTH_READING_HEAP = 64,
    WINDOW = 1 << 16,
    BITS_PER_WORD = 64,
    WINDOW_WORDS = WINDOW / CUT_ALIGNMENT / BITS_PER_WORD,
};

/* Memory with no claim, within one region, whose written pages lie close together. */
struct stretch {
    uint64_t start; /* may be below the first written page, since a block's start need not have been touched */
    uint64_t end;
    const struct source_region *region;
};

/* A bit for each place in WINDOW bytes at which a piece may begin. */
struct cut_window {
    uint64_t bits[WINDOW_WORDS];
};

struct cutter {
    struct heap_map *map;
    struct memory_source *source;
    VECTOR(struct stretch) stretches; /* sorted by address */
    uint64_t written_bytes;
    struct map window_numbers;
    VECTOR(struct cut_window) windows;
    uint64_t cuts_by_alignment[BITS_PER_WORD]; /* indexed by the number of zeros at the end of the address */
    uint64_t hole_start;                       /* the range between two stretches that the latest miss fell into */
    uint64_t hole_size;
};

static void cutter_deinit(struct cutter *cutter)
{
    VECTOR_FREE(&cutter->stretches);
    VECTOR_FREE(&cutter->windows);
    map_deinit(&cutter->window_numbers);
}

static void add_stretches(struct cutter *cutter, const struct source_region *region, uint64_t start, uint64_t end)
{
    const struct memory_source *source = cutter->source;
    struct stretch *stretch = NULL;
    uint64_t written = region_next_written(source, region, start, end);

    while (written < end) {
        if (!stretch || written - stretch->end >= LONG_UNTOUCHED_RUN) {
            uint64_t untouched = written - (stretch ? stretch->end : start);

            stretch = VECTOR_ADD(&cutter->stretches);
            stretch->start = written - MIN(untouched, LONG_UNTOUCHED_RUN);
            stretch->region = region;
        }
        stretch->end = MIN(roundup(written + 1, source->page_size), end);
        cutter->written_bytes += stretch->end - written;
        written = region_next_written(source, region, stretch->end, end);
    }
}

static bool is_private_memory(const struct source_region *region)
{
    return region->kind == REGION_ANONYMOUS || region->kind == REGION_BRK_HEAP || region->kind == REGION_FILE;
}

static void find_stretches(struct cutter *cutter)
{
    VECTOR_EACH (region, &cutter->source->regions) {
        uint64_t start = region->start;

        while (is_private_memory(region) && start < region->end) {
            uint64_t end = heap_map_next_gap(cutter->map, &start, region->end);

            if (start < end)
                add_stretches(cutter, region, start, end);
            start = end;
        }
    }
}

static bool is_in_stretch(struct cutter *cutter, uint64_t address)
{
    const struct stretch *stretches = cutter->stretches.items;
    size_t count = cutter->stretches.count;
    size_t below = BINARY_SEARCH(index, count, stretches[index].end <= address);

    if (below < count && stretches[below].start <= address)
        return true;
    cutter->hole_start = below ? stretches[below - 1].end : 0;
    cutter->hole_size = (below < count ? stretches[below].start : UINT64_MAX) - cutter->hole_start;
    return false;
}

/* The windows take no more memory than the blocks for which the map still has room. */
static bool has_room_for_window(const struct cutter *cutter)
{
    const struct heap_map *map = cutter->map;
    uint64_t spare_blocks = map->most_blocks - MIN(map->blocks.count, map->most_blocks);

    return cutter->windows.count * sizeof(struct cut_window) < spare_blocks * sizeof(struct heap_block);
}

static void add_cut(struct cutter *cutter, uint64_t address)
{
    if (!has_room_for_window(cutter) && !map_get(&cutter->window_numbers, address / WINDOW))
        return;
    struct cut_window *window = VECTOR_FOR_KEY(&cutter->windows, &cutter->window_numbers, address / WINDOW);
    uint64_t place = address % WINDOW / CUT_ALIGNMENT;
    uint64_t bit = 1ULL << place % BITS_PER_WORD;

    if (window->bits[place / BITS_PER_WORD] & bit)
        return;
    window->bits[place / BITS_PER_WORD] |= bit;
    cutter->cuts_by_alignment[__builtin_ctzll(address)]++;
}

enum pointer_places { ALL_WORDS, WORDS_OF_BLOCKS };

static void cut_at_pointers(struct cutter *cutter, uint64_t start, uint64_t end, enum pointer_places places)
{
    uint64_t lowest = MAX(cutter->stretches.items[0].start, 1);
    uint64_t extent = cutter->stretches.items[cutter->stretches.count - 1].end - lowest;

    for (struct word_run run = {.address = start}; memory_source_next_run(cutter->source, &run, end);) {
        for (size_t index = 0; index < run.count; index++) {
            uint64_t target = run.words[index];
            uint64_t address = run.address + index * WORD;

            if (target - lowest >= extent || target % CUT_ALIGNMENT || target - cutter->hole_start < cutter->hole_size)
                continue;
            if (target - address < OWN_FIELDS_REACH || !is_in_stretch(cutter, target))
                continue;
            if (places == ALL_WORDS || heap_map_find(cutter->map, address))
                add_cut(cutter, target);
        }
    }
}

static void find_cuts(struct cutter *cutter)
{
    if (cutter->written_bytes < WORTH_CUTTING)
        return;
    VECTOR_EACH (stretch, &cutter->stretches)
        cut_at_pointers(cutter, stretch->start, stretch->end, ALL_WORDS);
    VECTOR_EACH (region, &cutter->source->regions)
        if (region->kind == REGION_STACK || (region->kind == REGION_MODULE && region->protection & PROT_WRITE))
            cut_at_pointers(cutter, region->start, region->end, ALL_WORDS);
    if (cutter->written_bytes < MIN(WORTH_READING_HEAP, cutter->source->anonymous_bytes / SHARE_WORTH_READING_HEAP))
        return;
    VECTOR_EACH (claim, &cutter->map->claims)
        cut_at_pointers(cutter, claim->start, claim->end, WORDS_OF_BLOCKS);
}

/* If the map has no room for all pieces, only the best aligned cuts are made, so that all memory is still covered. */
static uint64_t choose_alignment(const struct cutter *cutter)
{
    const struct heap_map *map = cutter->map;
    uint64_t blocks = map->blocks.count + cutter->stretches.count;

    for (int zeros = BITS_PER_WORD - 2; zeros > 0; zeros--) {
        blocks += cutter->cuts_by_alignment[zeros];
        if (blocks > map->most_blocks)
            return 2ULL << zeros;
    }
    return CUT_ALIGNMENT;
}

/* Returns the first cut above `address`, or `end`. */
static uint64_t next_cut(const struct cutter *cutter, uint64_t address, uint64_t end, uint64_t alignment)
{
    address = roundup(address + 1, alignment);
    while (address < end) {
        uint32_t number = map_get(&cutter->window_numbers, address / WINDOW);
        uint64_t place = address % WINDOW / CUT_ALIGNMENT;

        if (!number) {
            address = roundup(address + 1, MAX(alignment, WINDOW));
            continue;
        }
        uint64_t bits = cutter->windows.items[number - 1].bits[place / BITS_PER_WORD] >> place % BITS_PER_WORD;
        if (bits & 1)
            return address;
        uint64_t skipped = bits ? (uint64_t)__builtin_ctzll(bits) : BITS_PER_WORD - place % BITS_PER_WORD;
        address = roundup(address + skipped * CUT_ALIGNMENT, alignment);
    }
    return end;
}

static void add_pieces(const struct cutter *cutter, const struct stretch *stretch, uint64_t alignment)
{
    const struct memory_source *source = cutter->source;
    uint64_t start = next_cut(cutter, stretch->start - 1, stretch->end, alignment);

    start = region_next_written(source, stretch->region, stretch->start, start);
    while (start < stretch->end) {
        uint64_t end = next_cut(cutter, start, stretch->end, alignment);
        uint64_t written_end = region_written_end(source, stretch->region, start, end);

        if (start < written_end)
            heap_map_add(cutter->map, start, written_end - start, ORIGIN_GUESSED);
        start = end;
    }
}

/* The kernel never merges two shared mappings, so their bounds are known. Other processes map them elsewhere, so they
 * rarely hold pointers. */
static void add_shared_regions(struct heap_map *map, const struct memory_source *source)
{
    VECTOR_EACH (region, &source->regions) {
        uint64_t start = region->start;
        size_t count = map->blocks.count;

        if (!region_kind_is_shared(region->kind) || !(region->protection & PROT_WRITE))
            continue;
        if (heap_map_next_gap(map, &start, region->end) != region->end || start != region->start)
            continue;
        if (region_next_written(source, region, start, region->end) < region->end)
            heap_map_add(map, start, region->end - start, ORIGIN_GUESSED);
        if (map->blocks.count > count)
            map->blocks.items[count].is_data = true;
    }
}

void guessed_blocks_find(struct heap_map *map, struct memory_source *source)
{
    CLEANUP(cutter_deinit) struct cutter cutter = {.map = map, .source = source};

    find_stretches(&cutter);
    find_cuts(&cutter);
    add_shared_regions(map, source);
    uint64_t alignment = choose_alignment(&cutter);
    VECTOR_EACH (stretch, &cutter.stretches)
        add_pieces(&cutter, stretch, alignment);
}
