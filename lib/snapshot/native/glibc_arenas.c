#include "snapshot/native/glibc_arenas.h"

/* An arena has a lock and flags, the fast bins if there are any, `top`, `last_remainder`, the bins, and an arena_tail.
 */
enum {
    TOP_AFTER_FAST_BINS = (2 + GLIBC_FAST_BINS) * WORD,
    TOP_TO_TAIL = (2 + 2 * 127) * WORD,
    NONCONTIGUOUS_FLAG = 2,
};

struct arena_tail {
    uint64_t bin_map[2];
    uint64_t next; /* all arenas form a ring */
    uint64_t next_free;
    uint64_t attached_threads;
    uint64_t system_bytes;
    uint64_t most_system_bytes;
};

/* A heap has at most four huge pages of 16 GiB. */
#define LARGEST_HEAP (UINT64_C(1) << 36)

static uint64_t read_word(void *source, uint64_t address)
{
    return memory_source_word(source, address);
}

static struct arena_tail read_tail(struct memory_source *source, uint64_t top_field)
{
    struct arena_tail tail;

    memory_source_read(source, top_field + TOP_TO_TAIL, &tail, sizeof tail);
    return tail;
}

/* The test of the bins also passes wherever an empty bin comes before one with chunks. But more bins follow that, and
 * their links are too large for a count of threads. */
static bool is_top_field(struct memory_source *source, uint64_t address)
{
    enum { MOST_THREADS = 1 << 22 };

    if (!glibc_heap_is_last_remainder(address + WORD, read_word, source))
        return false;
    struct arena_tail tail = read_tail(source, address);
    return tail.next && tail.next % WORD == 0 && tail.attached_threads < MOST_THREADS;
}

static struct glibc_arena arena_at(struct memory_source *source, uint64_t start, uint64_t top_field)
{
    int32_t lock_and_flags[2];

    memory_source_read(source, start, lock_and_flags, sizeof lock_and_flags);
    return (struct glibc_arena){
        .start = start,
        .end = top_field + TOP_TO_TAIL + sizeof(struct arena_tail),
        .top_field = top_field,
        .fast_bins = top_field - start == TOP_AFTER_FAST_BINS ? top_field - (uint64_t)GLIBC_FAST_BINS * WORD : 0,
        .is_noncontiguous = lock_and_flags[1] & NONCONTIGUOUS_FLAG,
    };
}

static bool read_thread_arena(struct glibc_arena *arena, struct memory_source *source, uint64_t start)
{
    uint64_t offset = start % GLIBC_HEAP_LEAST_ALIGNMENT;

    if (!offset || offset >= source->page_size || offset % GLIBC_CHUNK_HEADER ||
        memory_source_word(source, start - offset) != start)
        return false;
    for (uint64_t top_field = start + TOP_AFTER_FAST_BINS; top_field > start; top_field -= WORD) {
        if (is_top_field(source, top_field)) {
            *arena = arena_at(source, start, top_field);
            return true;
        }
    }
    return false;
}

/* The ring shows where the main arena begins: it leads to the arena itself, or to another with the same layout. */
static bool read_main_arena(struct glibc_arena *arena, struct memory_source *source, uint64_t top_field)
{
    if (!is_top_field(source, top_field))
        return false;
    uint64_t next = read_tail(source, top_field).next;
    struct glibc_arena other;

    if (next < top_field && top_field - next <= TOP_AFTER_FAST_BINS)
        *arena = arena_at(source, next, top_field);
    else if (read_thread_arena(&other, source, next))
        *arena = arena_at(source, top_field - (other.top_field - other.start), top_field);
    else
        return false;
    return true;
}

/* The last bin is always empty, and so its first link leads two words back. */
static bool find_in_region(struct glibc_arena *arena, struct memory_source *source, const struct source_region *region)
{
    for (struct word_run run = {.address = region->start}; memory_source_next_run(source, &run, region->end);) {
        for (size_t index = 0; index < run.count; index++) {
            uint64_t address = run.address + index * WORD;

            if (run.words[index] == address - GLIBC_CHUNK_HEADER &&
                read_main_arena(arena, source, address + GLIBC_CHUNK_HEADER - TOP_TO_TAIL))
                return true;
        }
    }
    return false;
}

bool glibc_arena_find_main(struct glibc_arena *arena, struct memory_source *source, uint32_t module)
{
    VECTOR_EACH (region, &source->regions)
        if (region->kind == REGION_MODULE && region->module == module && region->protection & PROT_WRITE &&
            find_in_region(arena, source, region))
            return true;
    return false;
}

uint64_t glibc_arena_top_end(const struct glibc_arena *arena, struct memory_source *source)
{
    uint64_t top = memory_source_word(source, arena->top_field);

    return top + glibc_header_size(glibc_header_read(source, top));
}

bool glibc_thread_heap_read(struct glibc_thread_heap *heap, struct memory_source *source, uint64_t address)
{
    struct {
        uint64_t arena;
        uint64_t previous_heap;
        uint64_t size;
        uint64_t accessible_size;
    } header;

    if (address % GLIBC_HEAP_LEAST_ALIGNMENT || !memory_source_read(source, address, &header, sizeof header) ||
        !header.size || header.size > LARGEST_HEAP || header.accessible_size > LARGEST_HEAP ||
        (header.size | header.accessible_size) % source->page_size ||
        header.previous_heap % GLIBC_HEAP_LEAST_ALIGNMENT || !read_thread_arena(&heap->arena, source, header.arena))
        return false;
    /* An arena follows the header of its first heap, and so shows how long these headers are. */
    uint64_t after_header = address + header.arena % GLIBC_HEAP_LEAST_ALIGNMENT;
    heap->is_first = header.arena == after_header;
    heap->first_chunk = heap->is_first ? roundup(heap->arena.end, GLIBC_CHUNK_HEADER) : after_header;
    heap->end = address + header.size;
    heap->accessible_end = address + MAX(header.size, header.accessible_size);
    return heap->is_first == !header.previous_heap && heap->first_chunk < heap->end;
}
