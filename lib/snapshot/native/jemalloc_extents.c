#include "snapshot/native/jemalloc_extents.h"

#include <limits.h>

#include "base/search.h"
#include "snapshot/native/jemalloc_caches.h"
#include "snapshot/native/unclaimed_memory.h"

enum {
    METADATA_ALIGNMENT = 1 << 21,
    SMALLEST_PAGE = 1 << 12,
    ADDRESS_BITS = 48,
    RECORD_ALIGNMENT = 64,
    RECORD_BITMAP = 64, /* the offset of a slab's bitmap, in which a free block has a 1 */
    MOST_SLAB_BLOCKS = 1 << 13,
    /* A leaf of the tree has an entry for each page: the record's address, with the size class above it and flags in
     * its low bits. The class is past the last for a large block's last page, and may be stale for a free extent. */
    ENTRY_IS_SLAB = 1,
    FIRST_UNUSED_CLASS = 232,
    LAST_UNUSED_CLASS = 235,
};

/* In a record's `bits`, the extent's state is followed by 8 bits of its size class. The state of one in use is 0. */
static const struct {
    unsigned state_shift;
    unsigned class_shift;
} bit_layouts[] = {{17, 20} /* from 5.3 on */, {16, 18}};

struct extent_record {
    uint64_t bits;
    uint64_t address; /* a large block begins at a random place in its extent's first page */
    uint64_t size;    /* the bits below a page hold something else */
};

/* The start of a metadata mapping. Its record describes the part that is not used yet. */
struct metadata_header {
    uint64_t size;
    uint64_t next;
    struct extent_record unused;
};

struct metadata_range {
    uint64_t start;
    uint64_t end;
};

/* An extent as the tree and its record describe it. */
struct extent {
    uint64_t record;
    uint64_t address;
    uint64_t start;
    uint64_t end;
    uint64_t block_size; /* 0 unless it has blocks */
    unsigned size_class;
    bool is_slab;
    bool is_in_use;
};

struct extent_walk {
    struct heap_map *map;
    struct memory_source *source;
    VECTOR(struct metadata_range) metadata; /* sorted by address */
    VECTOR(struct extent) extents;
    struct jemalloc_caches caches;
};

static void extent_walk_deinit(struct extent_walk *walk)
{
    VECTOR_FREE(&walk->metadata);
    VECTOR_FREE(&walk->extents);
    jemalloc_caches_deinit(&walk->caches);
}

static uint64_t probe_metadata(void *context, uint64_t address)
{
    struct extent_walk *walk = context;
    struct metadata_header header;

    memory_source_read(walk->source, address, &header, sizeof header);
    if (!header.size || header.size % METADATA_ALIGNMENT || header.size >> ADDRESS_BITS ||
        header.next % METADATA_ALIGNMENT)
        return 0;
    if (header.unused.size >= header.size || header.unused.address + header.unused.size != address + header.size)
        return 0;
    if (!memory_source_region(walk->source, address + header.size - 1))
        return 0;
    *VECTOR_ADD(&walk->metadata) = (struct metadata_range){address, address + header.size};
    return address + header.size;
}

static bool is_metadata(const struct extent_walk *walk, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, walk->metadata.count, walk->metadata.items[index].end <= address);

    return below < walk->metadata.count && walk->metadata.items[below].start <= address;
}

static bool is_in_use_with_class(const struct extent_record *record, unsigned size_class)
{
    for (size_t index = 0; index < ARRAY_LENGTH(bit_layouts); index++) {
        uint64_t state = record->bits % (1U << bit_layouts[index].class_shift) >> bit_layouts[index].state_shift;

        if (!state && (uint8_t)(record->bits >> bit_layouts[index].class_shift) == size_class)
            return size_class < FIRST_UNUSED_CLASS;
    }
    return false;
}

static bool has_unused_class(const struct extent_record *record)
{
    for (size_t index = 0; index < ARRAY_LENGTH(bit_layouts); index++) {
        uint8_t size_class = (uint8_t)(record->bits >> bit_layouts[index].class_shift);

        if (size_class >= FIRST_UNUSED_CLASS && size_class <= LAST_UNUSED_CLASS)
            return true;
    }
    return false;
}

/* No other pointer in the metadata has bits set above the address or at its very end. */
static void read_tree_entry(struct extent_walk *walk, uint64_t entry)
{
    uint64_t size_class = entry >> ADDRESS_BITS;
    struct extent extent = {.record = entry % (1ULL << ADDRESS_BITS) / RECORD_ALIGNMENT * RECORD_ALIGNMENT,
                            .size_class = (unsigned)size_class,
                            .is_slab = entry & ENTRY_IS_SLAB};
    struct extent_record record;

    if ((!size_class && !extent.is_slab) || size_class > LAST_UNUSED_CLASS || !is_metadata(walk, extent.record))
        return;
    /* An extent's entries follow each other, and the first tells what it is. */
    if (walk->extents.count && walk->extents.items[walk->extents.count - 1].record == extent.record)
        return;
    memory_source_read(walk->source, extent.record, &record, sizeof record);
    extent.address = record.address;
    extent.start = record.address / SMALLEST_PAGE * SMALLEST_PAGE;
    extent.end = extent.start + record.size / SMALLEST_PAGE * SMALLEST_PAGE;
    if (!extent.start || extent.end <= extent.start || extent.end >> ADDRESS_BITS)
        return;
    extent.is_in_use = is_in_use_with_class(&record, extent.size_class);
    if (extent.is_in_use || has_unused_class(&record))
        *VECTOR_ADD(&walk->extents) = extent;
}

/* The classes begin with 8 bytes and the first four multiples of the quantum. Then each doubling has four. */
static uint64_t size_of_class(unsigned size_class, uint64_t quantum)
{
    enum { PER_DOUBLING = 4 };
    unsigned tiny_classes = quantum > WORD;

    if (size_class < tiny_classes)
        return WORD;
    unsigned doublings = (size_class - tiny_classes) / PER_DOUBLING;
    uint64_t steps = (size_class - tiny_classes) % PER_DOUBLING + 1;
    return doublings ? (PER_DOUBLING + steps) * quantum << (doublings - 1) : steps * quantum;
}

static bool is_filled_exactly(const struct extent *slab, uint64_t block_size)
{
    uint64_t size = slab->end - slab->start;

    return block_size && size % block_size == 0 && size / block_size <= MOST_SLAB_BLOCKS;
}

/* The quantum is 16 bytes unless the build chose 8. A slab's blocks fill it exactly, which tells the two apart. */
static uint64_t choose_quantum(const struct extent *extents, size_t count)
{
    int64_t lead_of_16 = 0;

    for (const struct extent *extent = extents; extent < extents + count; extent++) {
        if (!extent->is_slab || !extent->is_in_use)
            continue;
        lead_of_16 += is_filled_exactly(extent, size_of_class(extent->size_class, 2 * WORD));
        lead_of_16 -= is_filled_exactly(extent, size_of_class(extent->size_class, WORD));
    }
    return lead_of_16 >= 0 ? 2 * WORD : WORD;
}

/* Notes and claims the extents that the leaves in one metadata mapping lead to. Those are of one copy of jemalloc. */
static void read_leaves(struct extent_walk *walk, const struct metadata_range *range)
{
    size_t first = walk->extents.count;

    for (struct word_run run = {.address = range->start}; memory_source_next_run(walk->source, &run, range->end);)
        for (size_t index = 0; index < run.count; index++)
            read_tree_entry(walk, run.words[index]);
    if (first == walk->extents.count)
        return;
    uint64_t quantum = choose_quantum(walk->extents.items + first, walk->extents.count - first);
    for (size_t index = first; index < walk->extents.count; index++) {
        struct extent *extent = &walk->extents.items[index];

        if (extent->is_in_use) {
            uint64_t block_size = size_of_class(extent->size_class, quantum);

            if (extent->is_slab && !is_filled_exactly(extent, block_size))
                continue;
            extent->block_size = block_size;
        }
        heap_map_claim(walk->map, extent->start, extent->end, ORIGIN_ALLOCATOR);
    }
}

static void add_slab(struct extent_walk *walk, const struct extent *slab)
{
    uint8_t free_bits[MOST_SLAB_BLOCKS / CHAR_BIT];
    uint64_t count = (slab->end - slab->start) / slab->block_size;

    memory_source_read(walk->source, slab->record + RECORD_BITMAP, free_bits, howmany(count, CHAR_BIT));
    for (uint64_t index = 0; index < count; index++) {
        uint64_t block = slab->start + index * slab->block_size;

        if (!(free_bits[index / CHAR_BIT] >> index % CHAR_BIT & 1) && !jemalloc_caches_have(&walk->caches, block))
            heap_map_add(walk->map, block, slab->block_size, ORIGIN_ALLOCATOR);
    }
}

/* An extent has a page more than its block needs, so that the block can begin at a random place. */
static void add_large_block(struct extent_walk *walk, const struct extent *extent)
{
    uint64_t size = MIN(extent->end - extent->address, extent->block_size);

    if (!jemalloc_caches_have(&walk->caches, extent->address) && !jemalloc_caches_own(&walk->caches, extent->address))
        heap_map_add(walk->map, extent->address, size, ORIGIN_ALLOCATOR);
}

void jemalloc_extents_find(struct heap_map *map, struct memory_source *source)
{
    CLEANUP(extent_walk_deinit) struct extent_walk walk = {.map = map, .source = source};

    unclaimed_memory_probe(map, source, METADATA_ALIGNMENT, probe_metadata, &walk);
    if (!walk.metadata.count)
        return;
    VECTOR_EACH (range, &walk.metadata) {
        read_leaves(&walk, range);
        heap_map_claim(map, range->start, range->end, ORIGIN_ALLOCATOR);
    }
    heap_map_finish(map);
    jemalloc_caches_read(&walk.caches, map, source);
    VECTOR_EACH (extent, &walk.extents) {
        if (extent->block_size && extent->is_slab)
            add_slab(&walk, extent);
        else if (extent->block_size)
            add_large_block(&walk, extent);
    }
}
