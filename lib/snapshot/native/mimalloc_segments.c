#include "snapshot/native/mimalloc_segments.h"

#include "snapshot/native/mimalloc_page.h"
#include "snapshot/native/unclaimed_memory.h"

enum {
    SEGMENT_ALIGNMENT = 1 << 25,
    FEWEST_RECORDS = SEGMENT_ALIGNMENT / MIMALLOC_SLICE,
    MOST_RECORDS = 2 * FEWEST_RECORDS,
    MOST_SLICES = 1 << 26,
    MOST_HEADER_SLICES = 4,
    MOST_HEADER_WORDS = 64,
    MOST_DELAYED_BLOCKS = 1 << 20,
    RECORD_RESERVED = 12, /* the offset of the 16-bit count of the blocks that fit in the page */
};

/* The last fields of a header. Those before them differ from version to version. */
struct header_end {
    uint64_t slices;
    uint64_t header_slices;
    uint32_t is_huge; /* the segment is one page of one block, and has as many slices as that needs */
    uint32_t padding;
    uint64_t record_count;
    uint64_t thread;
};

struct record_layout {
    uint8_t size;
    uint8_t block_size;
    uint8_t block_size_bytes;
    uint8_t page_start; /* 0 if the record does not say where the first block is */
    uint8_t heap;
    struct mimalloc_fields fields;
};

static const struct record_layout layouts[] = {
    {80, 28, 4, 0, 48, {10, 24, 16, 32, 40}},  /* 2.0 to 2.1.2 */
    {96, 28, 4, 0, 48, {10, 24, 16, 32, 40}},  /* free-threaded CPython, which adds fields at the end */
    {96, 40, 8, 48, 64, {10, 32, 16, 24, 56}}, /* later versions */
};

/* The older versions leave a gap before a page's first block, each by a rule of its own. */
enum gap_rule { GAP_IN_BLOCKS, GAP_OF_384, GAP_OF_128, GAP_OF_384_OR_128, GAP_NONE, GAP_RULES };

struct segment {
    uint64_t start;
    struct header_end header;
    uint64_t records;
    const struct record_layout *layout;
};

/* Consecutive slices that are one page, or are free. */
struct span {
    uint64_t record;
    uint64_t start;
    uint64_t end;
    uint64_t block_size;
    uint64_t reserved; /* 0 if the span is free */
};

struct segment_walk {
    struct heap_map *map;
    struct memory_source *source;
    VECTOR(struct span) spans; /* of the current segment */
    enum gap_rule rule;        /* that of the latest segment, which breaks a tie in the next */
    struct map known_heaps;
    struct map delayed_blocks;
};

static void segment_walk_deinit(struct segment_walk *walk)
{
    VECTOR_FREE(&walk->spans);
    map_deinit(&walk->known_heaps);
    map_deinit(&walk->delayed_blocks);
}

static uint64_t read_field(struct memory_source *source, uint64_t address, size_t bytes)
{
    uint64_t value = 0;

    memory_source_read(source, address, &value, bytes);
    return value;
}

static bool is_header_end(const struct header_end *header)
{
    if (header->is_huge > 1 || !header->header_slices || header->header_slices > MOST_HEADER_SLICES)
        return false;
    if (header->slices <= header->header_slices || header->slices > MOST_SLICES)
        return false;
    if (!header->is_huge && header->slices != FEWEST_RECORDS && header->slices != MOST_RECORDS)
        return false;
    return header->record_count == MIN(header->slices, FEWEST_RECORDS) ||
           header->record_count == MIN(header->slices, MOST_RECORDS);
}

static bool read_header(struct memory_source *source, struct segment *segment)
{
    uint64_t words[MOST_HEADER_WORDS];

    memory_source_read(source, segment->start, words, sizeof words);
    for (size_t index = 0; index + sizeof segment->header / WORD < MOST_HEADER_WORDS; index++) {
        size_t first_record = index + sizeof segment->header / WORD;

        memcpy(&segment->header, &words[index], sizeof segment->header);
        /* Up to 2.0.6, the last two fields are the other way round. */
        if (segment->header.record_count > MOST_RECORDS || !segment->header.record_count) {
            segment->header.record_count = words[first_record - 1];
            segment->header.thread = words[first_record - 2];
        }
        if (is_header_end(&segment->header) && words[first_record] == segment->header.header_slices) {
            segment->records = segment->start + first_record * WORD;
            return true;
        }
    }
    return false;
}

/* Returns whether the spans cover the segment exactly, which they do only with the right layout. A record begins with
 * two 32-bit fields: its span's length in slices, and its distance from the span's first record. */
static bool read_spans(struct segment_walk *walk, const struct segment *segment)
{
    const struct record_layout *layout = segment->layout;
    uint64_t header_size = read_field(walk->source, segment->records + layout->block_size, layout->block_size_bytes);
    uint64_t slice = segment->header.header_slices;

    walk->spans.count = 0;
    if (header_size != slice * MIMALLOC_SLICE)
        return false;
    while (slice < segment->header.record_count) {
        uint64_t record = segment->records + slice * layout->size;
        uint64_t length = memory_source_word(walk->source, record);

        if (!length || length > segment->header.slices - slice)
            return false;
        struct span span = {record, segment->start + slice * MIMALLOC_SLICE,
                            segment->start + (slice + length) * MIMALLOC_SLICE,
                            read_field(walk->source, record + layout->block_size, layout->block_size_bytes), 0};
        if (span.block_size >= WORD)
            span.reserved = read_field(walk->source, record + RECORD_RESERVED, sizeof(uint16_t));
        *VECTOR_ADD(&walk->spans) = span;
        slice += length;
    }
    return slice == segment->header.slices;
}

/* The spans of a segment that is in use may be split or joined while they are read. */
static bool choose_layout(struct segment_walk *walk, struct segment *segment)
{
    enum { MOST_ATTEMPTS = 4 };

    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        for (segment->layout = layouts; segment->layout < layouts + ARRAY_LENGTH(layouts); segment->layout++)
            if (read_spans(walk, segment))
                return true;
        memory_source_forget(walk->source);
    }
    return false;
}

static uint64_t gap_before_blocks(enum gap_rule rule, uint64_t block_size)
{
    enum { TINY = 64, SMALL = 512, MEDIUM = 1024, UNIT = 128 };
    uint64_t units = block_size <= TINY ? 3 : block_size <= SMALL;

    switch (rule) {
    case GAP_IN_BLOCKS:
        return units * block_size;
    case GAP_OF_384_OR_128:
        return units * UNIT;
    case GAP_OF_384:
        return block_size <= MEDIUM ? 3 * UNIT : 0;
    case GAP_OF_128:
        return block_size <= MEDIUM ? UNIT : 0;
    default:
        return 0;
    }
}

/* Counts the pages whose number of blocks, and whose first free block, are where the rule would put them. */
static size_t count_agreeing_pages(struct segment_walk *walk, const struct record_layout *layout, enum gap_rule rule)
{
    size_t count = 0;

    VECTOR_EACH (span, &walk->spans) {
        if (!span->reserved)
            continue;
        uint64_t start = span->start + gap_before_blocks(rule, span->block_size);
        uint64_t first_free = memory_source_word(walk->source, span->record + layout->fields.free);

        if ((span->end - start) / span->block_size == span->reserved)
            count += !first_free || (first_free - start) % span->block_size == 0;
    }
    return count;
}

static void choose_gap_rule(struct segment_walk *walk, const struct record_layout *layout)
{
    size_t most = count_agreeing_pages(walk, layout, walk->rule);

    for (enum gap_rule rule = 0; rule < GAP_RULES; rule++) {
        size_t count = count_agreeing_pages(walk, layout, rule);

        if (count > most) {
            most = count;
            walk->rule = rule;
        }
    }
}

/* When another thread frees a block of a full page, as every large block's page is, the block waits on a list of the
 * page's heap until the owning thread next allocates. The list's head comes just before the heap's thread. */
static void note_delayed_blocks(struct segment_walk *walk, uint64_t heap, uint64_t thread)
{
    static const uint64_t head_offsets[] = {8, 2840};

    if (!heap || !thread || map_get(&walk->known_heaps, heap))
        return;
    map_put(&walk->known_heaps, heap, 1);
    for (size_t index = 0; index < ARRAY_LENGTH(head_offsets); index++) {
        uint64_t head = heap + head_offsets[index];

        if (memory_source_word(walk->source, head + WORD) != thread)
            continue;
        uint64_t block = memory_source_word(walk->source, head);
        while (block && walk->delayed_blocks.count < MOST_DELAYED_BLOCKS && !map_get(&walk->delayed_blocks, block)) {
            map_put(&walk->delayed_blocks, block, 1);
            block = memory_source_word(walk->source, block);
        }
    }
}

static bool add_page(struct segment_walk *walk, const struct segment *segment, const struct span *span)
{
    const struct record_layout *layout = segment->layout;
    struct mimalloc_page page = {span->record, &layout->fields, span->start, span->end, span->block_size};

    if (layout->page_start)
        page.start = memory_source_word(walk->source, span->record + layout->page_start);
    else if (span->reserved == 1)
        page.block_size = span->end - span->start; /* the field has only 32 bits */
    else
        page.start += gap_before_blocks(walk->rule, span->block_size);
    note_delayed_blocks(walk, memory_source_word(walk->source, span->record + layout->heap), segment->header.thread);
    return page.start >= span->start && mimalloc_page_add_blocks(walk->map, walk->source, &page, &walk->delayed_blocks);
}

static uint64_t probe_segment(void *context, uint64_t address)
{
    struct segment_walk *walk = context;
    struct segment segment = {.start = address};
    bool has_pages = false;

    if (!read_header(walk->source, &segment) || !choose_layout(walk, &segment))
        return 0;
    if (!segment.layout->page_start)
        choose_gap_rule(walk, segment.layout);
    heap_map_claim(walk->map, address, address + segment.header.header_slices * MIMALLOC_SLICE, ORIGIN_ALLOCATOR);
    VECTOR_EACH (span, &walk->spans) {
        if (span->reserved)
            has_pages = true;
        if (!span->reserved || add_page(walk, &segment, span))
            heap_map_claim(walk->map, span->start, span->end, ORIGIN_ALLOCATOR);
    }
    /* A huge segment that was freed keeps its header, while new segments may be made in the rest of it. */
    return has_pages ? address + segment.header.slices * MIMALLOC_SLICE : 0;
}

void mimalloc_segments_find(struct heap_map *map, struct memory_source *source)
{
    CLEANUP(segment_walk_deinit) struct segment_walk walk = {.map = map, .source = source};

    unclaimed_memory_probe(map, source, SEGMENT_ALIGNMENT, probe_segment, &walk);
}
