#include "snapshot/native/tcmalloc_caches.h"

enum {
    MOST_LIST_BLOCKS = 1 << 16,
    MOST_CACHED_BLOCKS = 1 << 23,
    MOST_POINTERS = 1 << 18,
    MOST_THREADS = 1 << 16,
    CHECKED_CLASSES = 8,
    /* A central list, of which there is one for each class, and the offsets of its fields. */
    CENTRAL_SIZE = 1216,
    CENTRAL_CLASS = 8,
    CENTRAL_BATCHES = 128,
    CENTRAL_BATCH_COUNT = 1152,
    MOST_BATCHES = 64,
    THREAD_FIELDS = 16, /* how many words of a thread's cache follow its lists, at most */
};

/* A thread's cache begins with one of these for each class. */
struct thread_list {
    uint64_t head;
    uint32_t length;
    uint32_t limits[3];
    uint32_t block_size;
    uint32_t padding;
};

struct batch_ends {
    uint64_t head;
    uint64_t tail;
};

/* A list that changed while it was read may lead through live blocks, so it counts only if it ends as it should: at
 * `tail`, or if that is 0, after `length` blocks. */
static void add_list(struct tcmalloc_caches *caches, struct memory_source *source, uint64_t head, uint64_t tail,
                     uint64_t length)
{
    AUTO_FREE_VECTOR VECTOR(uint64_t) blocks = {0};
    uint64_t block = head;

    for (; block && blocks.count < MIN(length, MOST_LIST_BLOCKS); block = memory_source_word(source, block))
        *VECTOR_ADD(&blocks) = block;
    if (block || !blocks.count || caches->blocks.count > MOST_CACHED_BLOCKS)
        return;
    if (tail ? blocks.items[blocks.count - 1] != tail : blocks.count != length)
        return;
    VECTOR_EACH (cached, &blocks)
        map_put(&caches->blocks, *cached, 1);
}

static void find_class_sizes(struct tcmalloc_caches *caches, struct memory_source *source, const struct word_run *run)
{
    static const uint32_t first_sizes[] = {0, 8, 16, 32, 48, 64};
    const char *found = memmem(run->words, run->count * WORD, first_sizes, sizeof first_sizes);
    uint32_t *sizes = caches->class_sizes;

    if (!found || sizes[1])
        return;
    memory_source_read(source, run->address + (uint64_t)(found - (const char *)run->words), sizes,
                       sizeof caches->class_sizes);
    for (size_t index = 2; index < TCMALLOC_MOST_CLASSES; index++)
        if (!sizes[index - 1] || sizes[index] <= sizes[index - 1] || sizes[index] % WORD)
            sizes[index] = 0;
}

static bool is_central_list(struct memory_source *source, uint64_t lists, uint64_t size_class)
{
    return memory_source_word(source, lists + size_class * CENTRAL_SIZE + CENTRAL_CLASS) == size_class;
}

/* `lists` is where the array of central lists may begin. */
static void add_batches(struct tcmalloc_caches *caches, struct heap_map *map, struct memory_source *source,
                        uint64_t lists)
{
    enum { MOST_BATCH_BLOCKS = 1 << 15 };

    for (uint64_t size_class = 1; size_class <= CHECKED_CLASSES; size_class++)
        if (!is_central_list(source, lists, size_class))
            return;
    for (uint64_t size_class = 1; size_class < TCMALLOC_MOST_CLASSES && is_central_list(source, lists, size_class);
         size_class++) {
        uint64_t list = lists + size_class * CENTRAL_SIZE;
        struct batch_ends batches[MOST_BATCHES];
        uint32_t count;

        memory_source_read(source, list + CENTRAL_BATCHES, batches, sizeof batches);
        memory_source_read(source, list + CENTRAL_BATCH_COUNT, &count, sizeof count);
        for (uint32_t index = 0; index < MIN(count, MOST_BATCHES); index++)
            add_list(caches, source, batches[index].head, batches[index].tail, MOST_BATCH_BLOCKS);
        heap_map_claim(map, list, list + CENTRAL_SIZE, ORIGIN_ALLOCATOR);
    }
}

static bool is_thread_cache(const struct tcmalloc_caches *caches, struct memory_source *source, uint64_t address)
{
    struct thread_list lists[CHECKED_CLASSES];

    memory_source_read(source, address, lists, sizeof lists);
    for (size_t size_class = 0; size_class < CHECKED_CLASSES; size_class++)
        if (lists[size_class].block_size != caches->class_sizes[size_class])
            return false;
    return true;
}

/* The caches are linked by fields that follow their lists. How many lists there is room for differs between builds. */
static void add_thread_caches(struct tcmalloc_caches *caches, struct memory_source *source)
{
    AUTO_FREE_VECTOR VECTOR(uint64_t) pending = {0};
    CLEANUP(map_deinit) struct map seen = {0};

    VECTOR_EACH (pointer, &caches->pointers)
        *VECTOR_ADD(&pending) = memory_source_word(source, *pointer);
    while (pending.count && seen.count < MOST_THREADS) {
        uint64_t cache = pending.items[--pending.count];
        size_t size_class = 1;

        if (map_get(&seen, cache) || !is_thread_cache(caches, source, cache))
            continue;
        map_put(&seen, cache, 1);
        for (; size_class < TCMALLOC_MOST_CLASSES && caches->class_sizes[size_class]; size_class++) {
            struct thread_list list;

            memory_source_read(source, cache + size_class * sizeof list, &list, sizeof list);
            add_list(caches, source, list.head, 0, list.length);
        }
        uint64_t end = cache + TCMALLOC_MOST_CLASSES * sizeof(struct thread_list) + (uint64_t)THREAD_FIELDS * WORD;
        for (uint64_t field = cache + size_class * sizeof(struct thread_list); field < end; field += WORD)
            if (memory_source_region(source, memory_source_word(source, field)))
                *VECTOR_ADD(&pending) = memory_source_word(source, field);
    }
}

static void read_data(struct tcmalloc_caches *caches, struct heap_map *map, struct memory_source *source,
                      const struct word_run *run)
{
    find_class_sizes(caches, source, run);
    for (size_t index = 0; index < run->count; index++) {
        uint64_t address = run->address + index * WORD;
        uint64_t word = run->words[index];
        const struct source_region *region = word && word % WORD == 0 ? memory_source_region(source, word) : NULL;

        if (word == 1)
            add_batches(caches, map, source, address - CENTRAL_CLASS - CENTRAL_SIZE);
        if (region && (region->kind == REGION_ANONYMOUS || region->kind == REGION_BRK_HEAP) &&
            caches->pointers.count < MOST_POINTERS)
            *VECTOR_ADD(&caches->pointers) = address;
    }
}

bool tcmalloc_caches_read(struct tcmalloc_caches *caches, struct heap_map *map, struct memory_source *source,
                          uint32_t module)
{
    VECTOR_EACH (region, &source->regions) {
        if (region->kind != REGION_MODULE || region->module != module || !(region->protection & PROT_WRITE))
            continue;
        for (struct word_run run = {.address = region->start}; memory_source_next_run(source, &run, region->end);)
            read_data(caches, map, source, &run);
    }
    if (!caches->class_sizes[1])
        return false;
    add_thread_caches(caches, source);
    return true;
}

void tcmalloc_caches_deinit(struct tcmalloc_caches *caches)
{
    map_deinit(&caches->blocks);
    VECTOR_FREE(&caches->pointers);
}
