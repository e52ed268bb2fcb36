#include "snapshot/native/jemalloc_caches.h"

#include "snapshot/native/unclaimed_memory.h"

enum {
    PAGE = 1 << 12,
    FEWEST_BINS = 24,
    FEWEST_LARGE_BINS = 3,
    MOST_STACK_BYTES = 1 << 16,
    MOST_CACHED_BLOCKS = 1 << 22,
    MOST_STATIC_TLS = 1 << 18,
    MOST_MODULE_TLS = 1 << 16,
    USUAL_MODULE_TLS = 1 << 13,
    MOST_TLS_MODULES = 1 << 10,
    BIN_WORDS = 3,
};

/* A bin's stack grows down from `end`. */
struct bin_stack {
    uint64_t top;
    uint64_t end;
};

typedef struct bin_stack bin_decoder(const uint64_t words[BIN_WORDS]);

/* From 5.3 on: the top, a counter, and then the low 16 bits of three addresses, of which the end is the last. */
static struct bin_stack decode_bin(const uint64_t words[BIN_WORDS])
{
    uint16_t size = (uint16_t)((words[2] >> 32) - words[0]);

    return (struct bin_stack){words[0], words[0] + size};
}

/* Before that: two 32-bit counts, of which the second is of the blocks; a counter; and the end. */
static struct bin_stack decode_older_bin(const uint64_t words[BIN_WORDS])
{
    return (struct bin_stack){words[2] - (words[0] >> 32) * WORD, words[2]};
}

/* Bins are recognised by their stacks, each of which comes right after the one before. `previous_end` may be 0. */
static size_t count_bins(const uint64_t *words, size_t word_count, bin_decoder *decode, uint64_t previous_end)
{
    size_t count = 0;

    for (; (count + 1) * BIN_WORDS <= word_count; count++) {
        struct bin_stack stack = decode(words + count * BIN_WORDS);

        if (stack.top < MOST_STACK_BYTES || (stack.top | stack.end) % WORD || stack.end - stack.top >= MOST_STACK_BYTES)
            break;
        if (previous_end && (stack.top < previous_end || stack.end - previous_end - 1 >= MOST_STACK_BYTES))
            break;
        previous_end = stack.end;
    }
    return count;
}

/* Returns the end of the last bin's stack. */
static uint64_t add_bins(struct jemalloc_caches *caches, struct memory_source *source, const uint64_t *words,
                         size_t count, bin_decoder *decode)
{
    struct bin_stack stack = {0};

    for (size_t bin = 0; bin < count; bin++) {
        stack = decode(words + bin * BIN_WORDS);
        for (uint64_t slot = stack.top; slot < stack.end && caches->blocks.count < MOST_CACHED_BLOCKS; slot += WORD)
            map_put(&caches->blocks, memory_source_word(source, slot), 1);
    }
    return stack.end;
}

/* Before 5.3, the bins of large blocks are a second array, a little after the first. Returns whether it found any. */
static bool add_arrays_of_bins(struct jemalloc_caches *caches, struct memory_source *source, const uint64_t *words,
                               size_t word_count, bin_decoder *decode)
{
    uint64_t previous_end = 0;

    for (size_t index = 0; index + BIN_WORDS <= word_count; index++) {
        size_t count = count_bins(words + index, word_count - index, decode, 0);

        if (count >= FEWEST_BINS)
            map_put(&caches->first_pages, decode(words + index).end / PAGE, 1);
        else if (!previous_end ||
                 count_bins(words + index, word_count - index, decode, previous_end) < FEWEST_LARGE_BINS)
            continue;
        previous_end = add_bins(caches, source, words + index, count, decode);
        index += count * BIN_WORDS - 1;
    }
    return previous_end;
}

/* Returns the address of the table of the thread's dynamic TLS, if its descriptor is in the range, or else 0. On x86-64
 * a descriptor has that between two copies of its own address. */
static uint64_t search_for_bins(struct jemalloc_caches *caches, struct memory_source *source, uint64_t start,
                                uint64_t end)
{
    size_t count = (end - start) / WORD;
    AUTO_FREE uint64_t *words = memory_allocate(count, WORD);

    memory_source_read(source, start, words, count * WORD);
    /* The newer bins look like older ones too, if they are read from their second words. */
    if (!add_arrays_of_bins(caches, source, words, count, decode_bin))
        add_arrays_of_bins(caches, source, words, count, decode_older_bin);
    for (size_t index = 0; index + 2 < count; index++)
        if (words[index] == start + index * WORD && words[index + 2] == words[index] &&
            words[index + 1] != words[index])
            return words[index + 1];
    return 0;
}

/* The table has two words for each module from 1 on, the first of which leads to its TLS. Its length is at -1. */
static void search_tls(struct jemalloc_caches *caches, const struct heap_map *map, struct memory_source *source,
                       uint64_t start, uint64_t end)
{
    enum { ENTRY = 2 * WORD };
    uint64_t table = search_for_bins(caches, source, start, end);
    uint64_t modules = table ? memory_source_word(source, table - ENTRY) : 0;

    for (uint64_t module = 1; module <= modules && modules <= MOST_TLS_MODULES; module++) {
        uint64_t tls = memory_source_word(source, table + module * ENTRY);
        uint32_t number = heap_map_find(map, tls);
        const struct heap_block *block = &map->blocks.items[number];
        uint64_t size = number ? heap_block_address(block) + heap_map_size(map, block) - tls : USUAL_MODULE_TLS;

        if (tls % WORD == 0 && tls - start >= end - start && memory_source_region(source, tls))
            search_for_bins(caches, source, tls, tls + MIN(size, MOST_MODULE_TLS));
    }
}

/* The loader maps the main thread's TLS by itself, next to the modules. So it is at one end of a gap. */
static void search_gaps(struct jemalloc_caches *caches, const struct heap_map *map, struct memory_source *source,
                        const struct source_region *region)
{
    uint64_t start = region->start;

    while (start < region->end) {
        uint64_t end = heap_map_next_gap(map, &start, region->end);
        uint64_t first_end = end - start <= 2ULL * MOST_STATIC_TLS ? end : start + MOST_STATIC_TLS;

        if (region_next_written(source, region, start, first_end) < first_end)
            search_tls(caches, map, source, start, first_end);
        if (first_end < end && region_next_written(source, region, end - MOST_STATIC_TLS, end) < end)
            search_tls(caches, map, source, end - MOST_STATIC_TLS, end);
        start = end;
    }
}

void jemalloc_caches_read(struct jemalloc_caches *caches, const struct heap_map *map, struct memory_source *source)
{
    VECTOR_EACH (stack, &source->stacks.list)
        if (stack->descriptor && !stack->has_ended)
            search_tls(caches, map, source, stack->end - MIN(stack->end - stack->start, MOST_STATIC_TLS), stack->end);
    VECTOR_EACH (region, &source->regions)
        if (region->kind == REGION_ANONYMOUS)
            search_gaps(caches, map, source, region);
}

void jemalloc_caches_deinit(struct jemalloc_caches *caches)
{
    map_deinit(&caches->blocks);
    map_deinit(&caches->first_pages);
}

bool jemalloc_caches_own(const struct jemalloc_caches *caches, uint64_t block)
{
    return map_get(&caches->first_pages, block / PAGE) || map_get(&caches->first_pages, block / PAGE + 1);
}
