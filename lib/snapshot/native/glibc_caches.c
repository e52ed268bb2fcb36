#include "snapshot/native/glibc_caches.h"

enum {
    SMALL_BINS = 64,
    MOST_BINS = SMALL_BINS + 12,
    LARGEST_SMALL_CHUNK = GLIBC_SMALLEST_CHUNK + (SMALL_BINS - 1) * GLIBC_CHUNK_HEADER,
    LARGEST_CACHED_CHUNK = 1 << 23,
    SCRAMBLE_SHIFT = 12,
    MAX_READS = 3, /* of a list that keeps changing */
    SHORTEST_LONG_LIST = 1 << 10,
    SWEPT_BLOCKS_PER_READ = 1 << 8, /* reading this many in order costs a few reads of one block */
};

/* A thread's cache is an array of counts, and then an array of the first blocks of lists. */
static const struct cache_layout {
    size_t bins;
    size_t count_size;
    bool counts_room; /* a count says how many more chunks would fit */
    bool has_key;     /* in glibc 2.28 a cached block may have nothing but its link */
} layouts[] = {
    {SMALL_BINS, sizeof(uint8_t), false, false}, /* up to 2.29 */
    {SMALL_BINS, sizeof(uint16_t), false, true},
    {MOST_BINS, sizeof(uint16_t), true, true}, /* from 2.42 */
};

struct cached_chunk {
    struct glibc_header header;
    uint64_t link;
    uint64_t key; /* from glibc 2.29 to 2.33, the address of the thread's cache */
};

struct free_list {
    size_t bin;
    uint64_t link_to_chunk;           /* a thread's cache links blocks, and a fast bin links chunks */
    const struct cached_chunks *copy; /* if it is set, members are looked up in its map and its first words */
};

static uint64_t block_of(struct free_list list, uint64_t link)
{
    return link - list.link_to_chunk + GLIBC_CHUNK_HEADER;
}

static bool is_small_block(const struct heap_block *block)
{
    return block->origin == ORIGIN_MALLOC &&
           block->words * WORD < GLIBC_SMALLEST_CHUNK + GLIBC_FAST_BINS * GLIBC_CHUNK_HEADER;
}

/* A program that frees a large tree leaves millions of chunks in a fast bin, in no order. Following them in the process
 * would take a system call for each, so the links are all read first, in the order of their addresses. */
static void copy_first_words(struct cached_chunks *cached)
{
    const struct heap_map *map = cached->map;

    if (cached->first_words)
        return;
    heap_map_finish(cached->map);
    cached->first_words = memory_allocate(map->blocks.count, sizeof *cached->first_words);
    for (size_t number = 1; number < map->blocks.count; number++)
        if (is_small_block(&map->blocks.items[number]))
            cached->first_words[number] =
                memory_source_word(cached->source, heap_block_address(&map->blocks.items[number]));
}

static bool look_up_chunk(struct cached_chunk *chunk, const struct cached_chunks *copy, uint64_t address)
{
    uint32_t number = heap_map_find(copy->map, address);
    const struct heap_block *block = &copy->map->blocks.items[number];

    if (!number || !is_small_block(block) || heap_block_address(block) != address)
        return false;
    *chunk = (struct cached_chunk){.header.size_and_flags = heap_map_size(copy->map, block) + WORD,
                                   .link = copy->first_words[number]};
    return true;
}

static bool read_member(struct cached_chunk *chunk, struct memory_source *source, struct free_list list, uint64_t link)
{
    if (link % GLIBC_CHUNK_HEADER)
        return false;
    if (!(list.copy && look_up_chunk(chunk, list.copy, block_of(list, link))) &&
        !memory_source_read(source, link - list.link_to_chunk, chunk, sizeof *chunk))
        return false;
    uint64_t size = glibc_header_size(chunk->header);
    if (list.bin >= SMALL_BINS)
        return size > LARGEST_SMALL_CHUNK && size <= LARGEST_CACHED_CHUNK && size % GLIBC_CHUNK_HEADER == 0;
    return size == GLIBC_SMALLEST_CHUNK + list.bin * GLIBC_CHUNK_HEADER;
}

/* Moves `*link` and `chunk` on to the next member, or sets `*link` to 0 at the end. Fails if the list is broken. From
 * glibc 2.32 on, a link is scrambled with its own address; only one of the two readings can lead to a member. */
static bool advance(struct cached_chunk *chunk, struct memory_source *source, struct free_list list, uint64_t *link)
{
    uint64_t plain = chunk->link;
    uint64_t unscrambled = plain ^ (block_of(list, *link) >> SCRAMBLE_SHIFT);

    *link = unscrambled;
    if (!unscrambled || read_member(chunk, source, list, unscrambled))
        return true;
    *link = plain;
    return !plain || read_member(chunk, source, list, plain);
}

/* Returns whether it came to the end. It stops at a member that this same reading has added, which ends a cycle. */
static bool add_members(struct cached_chunks *cached, struct free_list list, uint64_t link, uint32_t reading)
{
    size_t long_list = MAX(SHORTEST_LONG_LIST, cached->map->blocks.count / SWEPT_BLOCKS_PER_READ);
    struct cached_chunk chunk;

    if (link && !read_member(&chunk, cached->source, list, link))
        return false;
    for (size_t length = 0; link; length++) {
        if (map_get(&cached->blocks, block_of(list, link)) == reading ||
            cached->blocks.count > cached->map->most_blocks)
            return false;
        map_put(&cached->blocks, block_of(list, link), reading);
        if (length == (cached->first_words ? SHORTEST_LONG_LIST : long_list)) {
            copy_first_words(cached);
            list.copy = cached;
        }
        if (!advance(&chunk, cached->source, list, &link))
            return false;
    }
    return true;
}

/* A list changes only near its head, but a reading that breaks off there would miss all the rest. */
static void add_list(struct cached_chunks *cached, struct free_list list, uint64_t head)
{
    for (uint32_t reading = 1; reading <= MAX_READS; reading++) {
        if (add_members(cached, list, memory_source_word(cached->source, head), reading) || cached->source->is_still)
            return;
        memory_source_forget(cached->source);
    }
}

void cached_chunks_add_fast_bins(struct cached_chunks *cached, const struct glibc_arena *arena)
{
    for (size_t bin = 0; arena->fast_bins && bin < GLIBC_FAST_BINS; bin++)
        add_list(cached, (struct free_list){.bin = bin}, arena->fast_bins + bin * WORD);
}

/* A chunk keeps a remainder that is too small to be split off. */
static const struct cache_layout *find_layout(uint64_t chunk_size)
{
    for (const struct cache_layout *layout = layouts; layout < layouts + ARRAY_LENGTH(layouts); layout++) {
        uint64_t needed = roundup(layout->bins * (layout->count_size + WORD) + WORD, GLIBC_CHUNK_HEADER);

        if (chunk_size >= needed && chunk_size < needed + GLIBC_SMALLEST_CHUNK)
            return layout;
    }
    return NULL;
}

bool glibc_thread_cache_has_size(uint64_t chunk_size)
{
    return find_layout(chunk_size);
}

struct thread_cache {
    const struct cache_layout *layout;
    uint64_t address;
    uint64_t heads_address;
    uint64_t heads[MOST_BINS];
    uint16_t lengths[MOST_BINS]; /* as the counts give them */
    uint16_t capacity;           /* of each bin, if the counts show it */
};

static void read_cache(struct thread_cache *cache, struct memory_source *source)
{
    const struct cache_layout *layout = cache->layout;
    uint8_t narrow[MOST_BINS];

    cache->heads_address = cache->address + layout->bins * layout->count_size;
    memory_source_read(source, cache->heads_address, cache->heads, layout->bins * WORD);
    memory_source_read(source, cache->address, cache->lengths, sizeof cache->lengths);
    memcpy(narrow, cache->lengths, sizeof narrow);
    for (size_t bin = 0; bin < layout->bins; bin++) {
        if (layout->count_size == sizeof *narrow)
            cache->lengths[bin] = narrow[bin];
        if (layout->counts_room)
            cache->capacity = MAX(cache->capacity, cache->lengths[bin]);
    }
    for (size_t bin = 0; layout->counts_room && bin < layout->bins; bin++)
        cache->lengths[bin] = cache->capacity - cache->lengths[bin];
}

/* Whether a bin's list is as long as its count says, and its last block has a mark that only malloc would leave. */
static bool is_cache_list(const struct thread_cache *cache, struct memory_source *source, size_t bin)
{
    struct free_list list = {bin, GLIBC_CHUNK_HEADER, NULL};
    uint64_t link = cache->heads[bin];
    struct cached_chunk chunk;

    if (!read_member(&chunk, source, list, link))
        return false;
    for (size_t length = 1; length < cache->lengths[bin]; length++)
        if (!advance(&chunk, source, list, &link) || !link)
            return false;
    if (chunk.link)
        return chunk.link == link >> SCRAMBLE_SHIFT;
    return chunk.key == cache->address || !cache->layout->has_key;
}

enum cache_verdict { CACHE_IS_NONE, CACHE_IS_CHANGING, CACHE_IS_FOUND };

static enum cache_verdict judge(const struct thread_cache *cache, struct memory_source *source, bool is_first)
{
    enum { MOST_CHANGING_BINS = 8 };
    size_t used = 0;
    size_t mismatched = 0;

    for (size_t bin = 0; bin < cache->layout->bins; bin++) {
        if (cache->heads[bin] % GLIBC_CHUNK_HEADER)
            return CACHE_IS_NONE;
        used += cache->heads[bin] && cache->lengths[bin];
        mismatched += !cache->heads[bin] != !cache->lengths[bin];
    }
    if (mismatched > MOST_CHANGING_BINS || (cache->layout->counts_room && !cache->capacity))
        return CACHE_IS_NONE;
    if (!used)
        return is_first || (cache->capacity && !mismatched) ? CACHE_IS_FOUND : CACHE_IS_NONE;
    enum cache_verdict verdict = CACHE_IS_NONE;
    for (size_t bin = 0; bin < cache->layout->bins; bin++) {
        struct cached_chunk chunk;

        if (!cache->lengths[bin] ||
            !read_member(&chunk, source, (struct free_list){bin, GLIBC_CHUNK_HEADER, NULL}, cache->heads[bin]))
            continue;
        if (is_first || is_cache_list(cache, source, bin))
            return CACHE_IS_FOUND;
        verdict = source->is_still ? CACHE_IS_NONE : CACHE_IS_CHANGING;
    }
    return verdict;
}

void cached_chunks_add_thread_cache(struct cached_chunks *cached, uint64_t block, bool is_first)
{
    struct memory_source *source = cached->source;
    const struct cache_layout *layout =
        find_layout(glibc_header_size(glibc_header_read(source, block - GLIBC_CHUNK_HEADER)));
    enum cache_verdict verdict = CACHE_IS_CHANGING;
    struct thread_cache cache;

    for (int reading = 0; layout && reading < MAX_READS && verdict == CACHE_IS_CHANGING; reading++) {
        if (reading)
            memory_source_forget(source);
        cache = (struct thread_cache){.layout = layout, .address = block};
        read_cache(&cache, source);
        verdict = judge(&cache, source, is_first);
    }
    if (verdict != CACHE_IS_FOUND)
        return;
    map_put(&cached->blocks, block, MAX_READS + 1);
    for (size_t bin = 0; bin < layout->bins; bin++)
        add_list(cached, (struct free_list){bin, GLIBC_CHUNK_HEADER, NULL}, cache.heads_address + bin * WORD);
}

void cached_chunks_remove(const struct cached_chunks *cached)
{
    heap_map_finish_without(cached->map, &cached->blocks);
}

void cached_chunks_deinit(struct cached_chunks *cached)
{
    map_deinit(&cached->blocks);
    free(cached->first_words);
    cached->first_words = NULL;
}
