#include "snapshot/native/tcmalloc_spans.h"

#include "snapshot/native/tcmalloc_caches.h"

enum {
    PAGE_BITS = 13,
    LEAF_BITS = 18,
    ROOT_BITS = 17,
    LEAF_ENTRIES = 1 << LEAF_BITS,
    MOST_SPAN_BLOCKS = 1 << 13,
    MOST_TRIED_SPANS = 8,
    LOCATION_MASK = 3,
};

struct span_record {
    uint64_t first_page;
    uint64_t pages;
    uint64_t next;
    uint64_t previous;
    uint64_t free_list;
    uint16_t used; /* blocks that are not on that list */
    uint8_t size_class;
    uint8_t location; /* its low bits are 0 unless the span is free */
};

struct span_walk {
    struct heap_map *map;
    struct memory_source *source;
    struct tcmalloc_caches caches;
    uint64_t next_page; /* the first after the latest span */
};

/* Returns whether the record is of memory that exists. */
static bool read_span(struct memory_source *source, uint64_t address, struct span_record *span)
{
    memory_source_read(source, address, span, sizeof *span);
    if (!span->pages || (span->first_page | span->pages) >> (ROOT_BITS + LEAF_BITS))
        return false;
    return memory_source_region(source, span->first_page << PAGE_BITS) &&
           memory_source_region(source, ((span->first_page + span->pages) << PAGE_BITS) - 1);
}

/* The module points both to spans, from the heads of lists, and to leaves, from the table's root. So a leaf is what has
 * a known span at its first page's place. Returns the root's address, or 0. */
static uint64_t find_root(struct span_walk *walk)
{
    struct memory_source *source = walk->source;
    unsigned tried_spans = 0;

    VECTOR_EACH (head, &walk->caches.pointers) {
        uint64_t record = memory_source_word(source, *head);
        struct span_record span;

        if (!read_span(source, record, &span) || memory_source_word(source, span.next + 3ULL * WORD) != record)
            continue;
        VECTOR_EACH (entry, &walk->caches.pointers) {
            uint64_t leaf = memory_source_word(source, *entry);

            if (memory_source_word(source, leaf + span.first_page % LEAF_ENTRIES * WORD) == record)
                return *entry - span.first_page / LEAF_ENTRIES * WORD;
        }
        if (++tried_spans == MOST_TRIED_SPANS)
            break;
    }
    return 0;
}

/* A list that is not as long as the record says has changed, and may lead through live blocks. None is then marked. */
static void mark_free_blocks(struct memory_source *source, const struct span_record *span, uint64_t block_size,
                             uint64_t count, bool *is_free)
{
    uint64_t start = span->first_page << PAGE_BITS;
    uint64_t marked = 0;

    memset(is_free, 0, count);
    for (uint64_t block = span->free_list; block; block = memory_source_word(source, block)) {
        uint64_t index = (block - start) / block_size;

        if (index >= count || start + index * block_size != block || is_free[index])
            break;
        is_free[index] = true;
        marked++;
    }
    if (marked + span->used != count)
        memset(is_free, 0, count);
}

static bool add_small_blocks(struct span_walk *walk, const struct span_record *span)
{
    uint64_t block_size = span->size_class < TCMALLOC_MOST_CLASSES ? walk->caches.class_sizes[span->size_class] : 0;
    uint64_t count = block_size ? (span->pages << PAGE_BITS) / block_size : 0;
    bool is_free[MOST_SPAN_BLOCKS];

    if (!count || count > MOST_SPAN_BLOCKS)
        return false;
    mark_free_blocks(walk->source, span, block_size, count, is_free);
    for (uint64_t index = 0; index < count; index++) {
        uint64_t block = (span->first_page << PAGE_BITS) + index * block_size;

        if (!is_free[index] && !map_get(&walk->caches.blocks, block))
            heap_map_add(walk->map, block, block_size, ORIGIN_ALLOCATOR);
    }
    return true;
}

static void add_span(struct span_walk *walk, const struct span_record *span)
{
    uint64_t start = span->first_page << PAGE_BITS;
    uint64_t size = span->pages << PAGE_BITS;
    bool is_in_use = !(span->location & LOCATION_MASK);

    if (is_in_use && !span->size_class)
        heap_map_add(walk->map, start, size, ORIGIN_ALLOCATOR);
    else if (is_in_use && !add_small_blocks(walk, span))
        return;
    heap_map_claim(walk->map, start, start + size, ORIGIN_ALLOCATOR);
}

/* The entries of a span's inner pages may be stale, but a record that begins at the entry's own page is current. */
static void add_spans_of_leaf(struct span_walk *walk, uint64_t leaf, uint64_t first_page)
{
    uint64_t leaf_end = leaf + (uint64_t)LEAF_ENTRIES * WORD;

    for (struct word_run run = {.address = leaf}; memory_source_next_run(walk->source, &run, leaf_end);) {
        for (size_t entry = 0; entry < run.count; entry++) {
            uint64_t page = first_page + (run.address - leaf) / WORD + entry;
            struct span_record span;

            if (page < walk->next_page || !run.words[entry])
                continue;
            if (!read_span(walk->source, run.words[entry], &span) || span.first_page != page)
                continue;
            add_span(walk, &span);
            walk->next_page = page + span.pages;
        }
    }
    if (walk->next_page > first_page)
        heap_map_claim(walk->map, leaf, leaf_end, ORIGIN_ALLOCATOR);
}

/* Only the leaves for addresses that are mapped are read. */
static void add_spans(struct span_walk *walk, uint64_t root)
{
    enum { LEAF_SHIFT = LEAF_BITS + PAGE_BITS };
    uint64_t index = 0;

    VECTOR_EACH (region, &walk->source->regions) {
        uint64_t last = MIN((region->end - 1) >> LEAF_SHIFT, (1U << ROOT_BITS) - 1);

        for (index = MAX(index, region->start >> LEAF_SHIFT); index <= last; index++) {
            uint64_t leaf = memory_source_word(walk->source, root + index * WORD);

            if (memory_source_region(walk->source, leaf))
                add_spans_of_leaf(walk, leaf, index * LEAF_ENTRIES);
        }
    }
}

void tcmalloc_spans_find(struct heap_map *map, struct memory_source *source)
{
    for (uint32_t module = 0; module < source->modules.count; module++) {
        struct span_walk walk = {.map = map, .source = source};

        if (!memory_source_find_export(source, module, "tc_malloc"))
            continue;
        uint64_t root = tcmalloc_caches_read(&walk.caches, map, source, module) ? find_root(&walk) : 0;
        if (root)
            add_spans(&walk, root);
        tcmalloc_caches_deinit(&walk.caches);
    }
}
