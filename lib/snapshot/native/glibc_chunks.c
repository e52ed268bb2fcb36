#include "snapshot/native/glibc_chunks.h"

#include "base/text.h"
#include "snapshot/native/glibc_caches.h"
#include "snapshot/native/glibc_rows.h"

enum { SMALLEST_CLAIM = 1 << 12 };

struct possible_cache {
    uint64_t block;
    bool is_first;
};

struct chunk_finder {
    struct heap_map *map;
    struct memory_source *source;
    struct row_walker walker;
    VECTOR(struct glibc_arena) main_arenas; /* each copy of the C library has one */
    VECTOR(struct glibc_arena) thread_arenas;
    VECTOR(struct possible_cache) possible_caches;
};

/* What an earlier finder has claimed inside the range stays its own. */
static void claim(void *context, uint64_t start, uint64_t end)
{
    struct chunk_finder *finder = context;

    for (uint64_t gap_end; (gap_end = heap_map_next_gap(finder->map, &start, end)) > start; start = gap_end)
        heap_map_claim(finder->map, start, gap_end, ORIGIN_MALLOC);
}

/* A block that another allocator has cut up is left out, in favour of its pieces. */
static void add_block(struct chunk_finder *finder, uint64_t block, uint64_t size)
{
    const struct heap_claim *next = size >= SMALLEST_CLAIM ? heap_map_seek_claim(finder->map, block) : NULL;

    if (!next || next->start >= block + size)
        heap_map_add(finder->map, block, size, ORIGIN_MALLOC);
}

static void add_chunk(void *context, uint64_t chunk, uint64_t size, bool is_first)
{
    struct chunk_finder *finder = context;

    add_block(finder, chunk + GLIBC_CHUNK_HEADER, size - WORD);
    if (glibc_thread_cache_has_size(size) && !finder->map->is_full)
        *VECTOR_ADD(&finder->possible_caches) = (struct possible_cache){chunk + GLIBC_CHUNK_HEADER, is_first};
}

static void add_main_arena(struct chunk_finder *finder, uint32_t module)
{
    struct glibc_arena arena;

    if (!glibc_arena_find_main(&arena, finder->source, module))
        return;
    *VECTOR_ADD(&finder->main_arenas) = arena;
    claim(finder, arena.start, arena.end);
}

/* With no C library among the modules, the program is static, and has malloc in itself. */
static void find_main_arenas(struct chunk_finder *finder)
{
    bool has_library = false;

    for (uint32_t module = 0; module < finder->source->modules.count; module++) {
        const char *name = finder->source->modules.items[module].name;

        if (text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.")) {
            has_library = true;
            add_main_arena(finder, module);
        }
    }
    for (uint32_t module = 0; !has_library && !finder->main_arenas.count && module < finder->source->modules.count;
         module++)
        add_main_arena(finder, module);
}

static bool may_be_of_malloc(const struct source_region *region)
{
    return region->kind == REGION_ANONYMOUS || region->kind == REGION_BRK_HEAP || region->kind == REGION_STACK;
}

/* Returns how far towards `limit` memory that may be malloc's goes on from a region. A program may divide a block among
 * several regions, by advising on its pages, protecting a few, or making a stack of it. */
static uint64_t end_of_memory(const struct memory_source *source, const struct source_region *region, uint64_t limit)
{
    enum { LARGEST_GUARD = 1 << 16 };
    const struct source_region *last = source->regions.items + source->regions.count - 1;

    while (region < last && region->end < limit && may_be_of_malloc(region + 1) &&
           region[1].start - region->end <= LARGEST_GUARD)
        region++;
    return MIN(region->end, limit);
}

/* The space is empty if there is no brk heap. Only the first copy of the C library uses sbrk. */
static struct row_space find_brk_space(const struct chunk_finder *finder)
{
    struct row_space space = {.is_main = true, .begins_arena = true};

    VECTOR_EACH (region, &finder->source->regions) {
        if (region->kind == REGION_BRK_HEAP) {
            space.start = space.start ?: region->start;
            space.end = region->end;
        }
    }
    VECTOR_EACH (arena, &finder->main_arenas)
        if (!space.arena || !arena->is_noncontiguous)
            space.arena = arena;
    if (!space.arena || space.arena->is_noncontiguous)
        return space;
    /* A core file does not say which region is the brk heap, but the top chunk is in it. */
    uint64_t top = memory_source_word(finder->source, space.arena->top_field);
    const struct source_region *region = memory_source_region(finder->source, top);
    if (!space.start && region && may_be_of_malloc(region)) {
        space.start = region->start;
        space.end = end_of_memory(finder->source, region, glibc_arena_top_end(space.arena, finder->source));
    }
    return space;
}

/* These three return where what they have found at `page` ends, or 0 if there is nothing. */
static uint64_t add_thread_heap(struct chunk_finder *finder, const struct source_region *region, uint64_t page)
{
    struct glibc_thread_heap heap;

    if (!glibc_thread_heap_read(&heap, finder->source, page))
        return 0;
    uint64_t end = end_of_memory(finder->source, region, heap.accessible_end);
    if (heap.is_first)
        *VECTOR_ADD(&finder->thread_arenas) = heap.arena;
    claim(finder, page, MIN(heap.first_chunk, end));
    glibc_rows_walk(&finder->walker, (struct row_space){&heap.arena, heap.first_chunk, heap.end, false, heap.is_first});
    claim(finder, heap.end, end);
    return MAX(end, heap.end);
}

/* Returns the size of the mapping if a chunk with this header can lie `offset` bytes into one of its own, or else 0.
 * From glibc 2.43 on, the chunk's size leaves out room for one more header, and the offset has a flag for huge pages.
 */
static uint64_t mapping_size(struct glibc_header header, uint64_t offset, uint64_t page_size)
{
    uint64_t size = glibc_header_size(header);
    uint64_t total = offset + size;

    if ((header.previous_size & ~UINT64_C(1)) != offset || header.size_and_flags != (size | GLIBC_MAPPED_ALONE) ||
        size < GLIBC_SMALLEST_CHUNK || size >> BLOCK_ADDRESS_BITS)
        return 0;
    return total % page_size == 0 || (total + GLIBC_CHUNK_HEADER) % page_size == 0 ? roundup(total, page_size) : 0;
}

/* For an aligned block, memalign writes a second header further on. Only that one is kept up to date by realloc. */
static uint64_t find_aligned_chunk(struct memory_source *source, uint64_t page, uint64_t size)
{
    for (uint64_t alignment = (uint64_t)2 * GLIBC_SMALLEST_CHUNK; alignment < size; alignment *= 2) {
        uint64_t chunk = roundup(page + 1, alignment) - GLIBC_CHUNK_HEADER;

        if (mapping_size(glibc_header_read(source, chunk), chunk - page, source->page_size))
            return chunk;
    }
    return page;
}

static uint64_t add_mapped_chunk(struct chunk_finder *finder, const struct source_region *region, uint64_t page,
                                 struct glibc_header header)
{
    struct memory_source *source = finder->source;
    uint64_t size = mapping_size(header, 0, source->page_size);

    if (!size)
        return 0;
    uint64_t chunk = find_aligned_chunk(source, page, size);
    uint64_t end = page + mapping_size(glibc_header_read(source, chunk), chunk - page, source->page_size);
    if (end == page || end_of_memory(source, region, end) != end)
        return 0;
    add_block(finder, chunk + GLIBC_CHUNK_HEADER, end - chunk - GLIBC_CHUNK_HEADER);
    claim(finder, page, end);
    return end;
}

static uint64_t add_mapped_row(struct chunk_finder *finder, const struct source_region *region, uint64_t page,
                               struct glibc_header header)
{
    if (header.previous_size || header.size_and_flags % GLIBC_CHUNK_HEADER != GLIBC_PREVIOUS_IN_USE)
        return 0;
    VECTOR_EACH (arena, &finder->main_arenas) {
        if (!arena->is_noncontiguous)
            continue;
        struct row_space space = {arena, page, end_of_memory(finder->source, region, UINT64_MAX), true, false};

        space.end = glibc_rows_measure(&finder->walker, space);
        if (space.end) {
            glibc_rows_walk(&finder->walker, space);
            return space.end;
        }
    }
    return 0;
}

static uint64_t add_mapping(struct chunk_finder *finder, const struct source_region *region, uint64_t page,
                            struct glibc_header header)
{
    return add_mapped_chunk(finder, region, page, header) ?: add_thread_heap(finder, region, page)
                                                          ?: add_mapped_row(finder, region, page, header);
}

/* The kernel merges neighbouring mappings, so one of malloc's may begin at any page. This adds the first that begins in
 * the range, and returns where the search should go on. */
static uint64_t add_next_mapping(struct chunk_finder *finder, const struct source_region *region, uint64_t start,
                                 uint64_t end)
{
    struct memory_source *source = finder->source;
    uint64_t page = roundup(start, source->page_size);
    uint64_t found_end = page < end ? add_mapping(finder, region, page, glibc_header_read(source, page)) : end;

    for (struct word_run run = {.address = page + source->page_size};
         !found_end && memory_source_next_run(source, &run, end);) {
        uint64_t run_end = run.address + run.count * WORD;

        for (page = roundup(run.address, source->page_size); !found_end && page + WORD < run_end;
             page += source->page_size) {
            const uint64_t *words = run.words + (page - run.address) / WORD;

            found_end = add_mapping(finder, region, page, (struct glibc_header){words[0], words[1]});
        }
    }
    return found_end ?: end;
}

static void add_mappings(struct chunk_finder *finder, struct row_space brk)
{
    uint64_t address = 0;

    VECTOR_EACH (region, &finder->source->regions) {
        if (region->kind != REGION_ANONYMOUS || !(region->protection & PROT_WRITE) ||
            (region->start >= brk.start && region->start < brk.end))
            continue;
        address = MAX(address, region->start);
        for (uint64_t end; (end = heap_map_next_gap(finder->map, &address, region->end)) > address;)
            address = add_next_mapping(finder, region, address, end);
    }
}

static void drop_cached_blocks(struct chunk_finder *finder)
{
    CLEANUP(cached_chunks_deinit) struct cached_chunks cached = {.map = finder->map, .source = finder->source};

    VECTOR_EACH (arena, &finder->main_arenas)
        cached_chunks_add_fast_bins(&cached, arena);
    VECTOR_EACH (arena, &finder->thread_arenas)
        cached_chunks_add_fast_bins(&cached, arena);
    VECTOR_EACH (cache, &finder->possible_caches)
        cached_chunks_add_thread_cache(&cached, cache->block, cache->is_first);
    cached_chunks_remove(&cached);
}

void glibc_chunks_find(struct heap_map *map, struct memory_source *source)
{
    struct chunk_finder finder = {.map = map, .source = source};

    finder.walker = (struct row_walker){source, &finder, add_chunk, claim, 0};
    find_main_arenas(&finder);
    if (!finder.main_arenas.count)
        return;
    struct row_space brk = find_brk_space(&finder);
    if (brk.start < brk.end)
        glibc_rows_walk(&finder.walker, brk);
    add_mappings(&finder, brk);
    drop_cached_blocks(&finder);
    VECTOR_FREE(&finder.main_arenas);
    VECTOR_FREE(&finder.thread_arenas);
    VECTOR_FREE(&finder.possible_caches);
}
