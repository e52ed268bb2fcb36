#include "snapshot/native/mimalloc_page.h"

#include <limits.h>

enum {
    LIST_FLAGS = 3, /* the low bits of the head of `thread_free` */
    /* A thread may have stopped between changing a list and changing the count. */
    MOST_BLOCKS_IN_TRANSIT = 1,
    MOST_ATTEMPTS = 3,
};

/* The changing fields of a record, as they were when it was read. */
struct page_state_copy {
    uint64_t capacity;
    uint64_t used;
    uint64_t free;
    uint64_t local_free;
    uint64_t thread_free;
};

struct free_set {
    uint8_t bits[(UINT16_MAX + 1) / CHAR_BIT];
};

static uint16_t read_count(struct memory_source *source, uint64_t address)
{
    uint16_t count;

    memory_source_read(source, address, &count, sizeof count);
    return count;
}

static struct page_state_copy read_state(struct memory_source *source, const struct mimalloc_page *page)
{
    return (struct page_state_copy){
        .capacity = read_count(source, page->record + page->fields->capacity),
        .used = read_count(source, page->record + page->fields->used),
        .free = memory_source_word(source, page->record + page->fields->free),
        .local_free = memory_source_word(source, page->record + page->fields->local_free),
        .thread_free = memory_source_word(source, page->record + page->fields->thread_free) & ~(uint64_t)LIST_FLAGS,
    };
}

static bool is_free(const struct free_set *set, uint64_t index)
{
    return set->bits[index / CHAR_BIT] >> index % CHAR_BIT & 1;
}

/* Follows a list until it ends, leaves the page or meets a block again. Returns how many blocks it has marked. */
static uint64_t mark_list(struct memory_source *source, const struct mimalloc_page *page, uint64_t capacity,
                          uint64_t block, struct free_set *set)
{
    for (uint64_t count = 0;; count++) {
        uint64_t index = (block - page->start) / page->block_size;

        if (index >= capacity || page->start + index * page->block_size != block || is_free(set, index))
            return count;
        set->bits[index / CHAR_BIT] |= 1U << index % CHAR_BIT;
        block = memory_source_word(source, block);
    }
}

/* Returns whether the lists have as many blocks as the record says. */
static bool mark_free_blocks(struct memory_source *source, const struct mimalloc_page *page,
                             const struct page_state_copy *state, struct free_set *set)
{
    memset(set->bits, 0, howmany(state->capacity, CHAR_BIT));
    uint64_t accounted = state->used + mark_list(source, page, state->capacity, state->free, set);

    accounted += mark_list(source, page, state->capacity, state->local_free, set);
    mark_list(source, page, state->capacity, state->thread_free, set);
    return MAX(accounted, state->capacity) - MIN(accounted, state->capacity) <= MOST_BLOCKS_IN_TRANSIT;
}

bool mimalloc_page_add_blocks(struct heap_map *map, struct memory_source *source, const struct mimalloc_page *page,
                              const struct map *also_free)
{
    struct page_state_copy state = read_state(source, page);
    struct free_set set;

    if (page->block_size < WORD || page->block_size % WORD || page->start >= page->end)
        return false;
    /* A page that changes at every attempt is among the busiest, and has the newest objects. It is better to take a few
     * of its free blocks for live ones than to lose the bounds of all. */
    for (int attempt = 1; state.used && !mark_free_blocks(source, page, &state, &set); attempt++) {
        struct page_state_copy earlier = state;

        if (attempt == MOST_ATTEMPTS)
            break;
        memory_source_forget(source);
        state = read_state(source, page);
        if (!memcmp(&state, &earlier, sizeof state) && !mark_free_blocks(source, page, &state, &set))
            return false;
    }
    if (state.capacity > (page->end - page->start) / page->block_size)
        return false;
    for (uint64_t index = 0; state.used && index < state.capacity; index++) {
        uint64_t block = page->start + index * page->block_size;

        if (!is_free(&set, index) && !(also_free && map_get(also_free, block)))
            heap_map_add(map, block, page->block_size, ORIGIN_ALLOCATOR);
    }
    return true;
}
