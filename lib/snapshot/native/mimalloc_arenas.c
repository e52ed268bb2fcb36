#include "snapshot/native/mimalloc_arenas.h"

#include <limits.h>

#include "snapshot/native/mimalloc_page.h"
#include "snapshot/native/unclaimed_memory.h"

enum {
    SLICES_PER_CHUNK = 512, /* a bitmap is made of chunks, and an arena has a whole number of them */
    MOST_SLICES = 1 << 20,
    HEADER_WORDS = 24,
    BITMAPS_BEFORE_RECORDS = 4,
    RECORD_BLOCK_SIZE = 40,
    RECORD_PAGE_START = 48,
    SMALLEST_RECORD = 104,
    LARGEST_RECORD = 160,
};

static const struct mimalloc_fields record_fields = {
    .capacity = 18, .used = 16, .free = 8, .local_free = 24, .thread_free = 32};

/* Where some memory came from. This begins an arena's header, and ends a page's record. */
struct provenance {
    uint64_t base; /* of the mapping, or of the arena */
    uint64_t size; /* of the mapping; in an arena, the first slice's index in 32 bits and then the number of slices */
    uint32_t kind;
    uint32_t flags;
};

enum { FIRST_MAPPED_KIND = 3, LAST_MAPPED_KIND = 6 };

struct arena {
    uint64_t start;
    uint64_t slices;
    uint64_t header_slices;
    uint64_t free_bits;
    uint64_t records; /* only a guess, since older versions have something else there */
};

struct arena_walk {
    struct heap_map *map;
    struct memory_source *source;
    uint64_t record_size; /* that of the latest record, which is tried first */
};

static bool is_mapping_at(const struct provenance *provenance, uint64_t address)
{
    enum { MOST_SKIPPED_TO_ALIGN = 1 << 28, MOST_SIZE_BITS = 46 };

    return provenance->kind >= FIRST_MAPPED_KIND && provenance->kind <= LAST_MAPPED_KIND &&
           address - provenance->base < MIN(provenance->size, MOST_SKIPPED_TO_ALIGN) &&
           !(provenance->size >> MOST_SIZE_BITS);
}

/* The fields move from version to version, so they are found by their values: the two counts of slices, and then the
 * pointers to the bitmaps, which follow the header. The first bitmap is of the free slices, and ends with its bits. */
static bool read_arena(struct memory_source *source, struct arena *arena)
{
    uint64_t words[HEADER_WORDS];
    struct provenance provenance;
    size_t index = sizeof provenance / WORD;

    memory_source_read(source, arena->start, words, sizeof words);
    memcpy(&provenance, words, sizeof provenance);
    if (!is_mapping_at(&provenance, arena->start))
        return false;
    while (index + 2 < HEADER_WORDS && (!words[index] || words[index] > provenance.size / MIMALLOC_SLICE))
        index++;
    arena->slices = words[index];
    arena->header_slices = words[index + 1];
    while (index + BITMAPS_BEFORE_RECORDS < HEADER_WORDS && words[index] - arena->start - 1 >= MIMALLOC_SLICE)
        index++;
    if (index + BITMAPS_BEFORE_RECORDS >= HEADER_WORDS || arena->slices > MOST_SLICES)
        return false;
    uint64_t bitmap = words[index];
    uint64_t chunks = howmany(arena->slices, SLICES_PER_CHUNK);
    arena->free_bits = words[index + 1] - chunks * SLICES_PER_CHUNK / CHAR_BIT;
    arena->records = words[index + BITMAPS_BEFORE_RECORDS];
    return arena->header_slices && arena->header_slices < arena->slices && arena->free_bits - bitmap < MIMALLOC_SLICE &&
           memory_source_word(source, bitmap) == chunks;
}

static struct provenance read_provenance(struct memory_source *source, uint64_t record, uint64_t record_size)
{
    struct provenance provenance;

    memory_source_read(source, record + record_size - sizeof provenance, &provenance, sizeof provenance);
    return provenance;
}

/* Adds the blocks of the page that has the memory from `start` to `end`, and claims that. */
static bool add_page(struct arena_walk *walk, uint64_t record, uint64_t start, uint64_t end)
{
    uint64_t field = memory_source_word(walk->source, record + RECORD_PAGE_START);
    /* From 3.4 on, the field is a 32-bit distance from the record, in units of 8 or 16 bytes. */
    uint64_t first_blocks[] = {field, record + (uint64_t)(uint32_t)field * WORD,
                               record + (uint64_t)(uint32_t)field * 2 * WORD};
    uint64_t block_size = memory_source_word(walk->source, record + RECORD_BLOCK_SIZE);

    for (size_t index = 0; index < ARRAY_LENGTH(first_blocks); index++) {
        struct mimalloc_page page = {record, &record_fields, first_blocks[index], end, block_size};

        if (page.start - start > MIMALLOC_SLICE || page.start == record)
            continue;
        if (!mimalloc_page_add_blocks(walk->map, walk->source, &page, NULL))
            return false;
        heap_map_claim(walk->map, start, end, ORIGIN_ALLOCATOR);
        return true;
    }
    return false;
}

/* Returns how many slices the page has, or 0 unless it is the page that begins at this slice. */
static uint64_t page_length(struct memory_source *source, const struct arena *arena, uint64_t slice, uint64_t record,
                            uint64_t record_size)
{
    struct provenance provenance = read_provenance(source, record, record_size);
    uint64_t length = provenance.size >> 32;

    if (provenance.base != arena->start || (uint32_t)provenance.size != slice || length > arena->slices - slice)
        return 0;
    return length;
}

/* Returns how many slices to move on by. Those that have no page hold mimalloc's own structures. */
static uint64_t add_page_at_slice(struct arena_walk *walk, const struct arena *arena, uint64_t slice)
{
    uint64_t start = arena->start + slice * MIMALLOC_SLICE;

    for (uint64_t tried = SMALLEST_RECORD - WORD; tried <= LARGEST_RECORD; tried += WORD) {
        uint64_t size = tried < SMALLEST_RECORD ? walk->record_size : tried;
        uint64_t records[] = {arena->records + slice * size, start};

        for (size_t index = 0; index < ARRAY_LENGTH(records); index++) {
            uint64_t length = page_length(walk->source, arena, slice, records[index], size);

            if (length && add_page(walk, records[index], start, start + length * MIMALLOC_SLICE)) {
                walk->record_size = size;
                return length;
            }
        }
    }
    return 1;
}

static void add_arena(struct arena_walk *walk, const struct arena *arena)
{
    heap_map_claim(walk->map, arena->start, arena->start + arena->header_slices * MIMALLOC_SLICE, ORIGIN_ALLOCATOR);
    for (uint64_t slice = arena->header_slices; slice < arena->slices;) {
        uint64_t start = arena->start + slice * MIMALLOC_SLICE;
        uint8_t bits;

        memory_source_read(walk->source, arena->free_bits + slice / CHAR_BIT, &bits, sizeof bits);
        if (bits >> slice % CHAR_BIT & 1) {
            heap_map_claim(walk->map, start, start + MIMALLOC_SLICE, ORIGIN_ALLOCATOR);
            slice++;
        } else {
            slice += add_page_at_slice(walk, arena, slice);
        }
    }
}

static uint64_t add_mapped_page(struct arena_walk *walk, uint64_t address)
{
    for (uint64_t size = SMALLEST_RECORD; size <= LARGEST_RECORD; size += WORD) {
        struct provenance provenance = read_provenance(walk->source, address, size);

        if (is_mapping_at(&provenance, address) && add_page(walk, address, address, provenance.base + provenance.size))
            return provenance.base + provenance.size;
    }
    return 0;
}

static uint64_t probe_arena_or_page(void *context, uint64_t address)
{
    struct arena_walk *walk = context;
    struct arena arena = {.start = address};

    if (!read_arena(walk->source, &arena))
        return add_mapped_page(walk, address);
    add_arena(walk, &arena);
    return address + arena.slices * MIMALLOC_SLICE;
}

void mimalloc_arenas_find(struct heap_map *map, struct memory_source *source)
{
    struct arena_walk walk = {map, source, SMALLEST_RECORD};

    unclaimed_memory_probe(map, source, MIMALLOC_SLICE, probe_arena_or_page, &walk);
}
