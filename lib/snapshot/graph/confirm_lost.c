#include "snapshot/graph/confirm_lost.h"

#include "base/clock.h"
#include "base/search.h"
#include "snapshot/graph/thread_words.h"
#include "snapshot/graph/unreached.h"
#include "snapshot/native/glibc_chunks.h"

enum {
    FILTER_SLOTS = 1 << 20,
    /* The process is held this long for checks that only a small one can finish, and that make the verdict exact. */
    SPARE_HOLD_NS = 15 * 1000 * 1000,
};

struct confirmation {
    struct draft_graph *draft;
    const struct heap_map *map;
    struct memory_source *source;
    const struct page_hashes *before;
    VECTOR(uint32_t) lost;      /* sorted by address */
    VECTOR(uint64_t) hot_pages; /* those that have changed, and have pointers in them */
    bool *may_have_lost;        /* by the hash of a page: whether a lost block begins in it or just before it */
    int64_t chunk_walk_ns;
    bool is_complete;
};

static bool *filter_slot(const struct confirmation *check, uint64_t address)
{
    return &check->may_have_lost[address / HASHED_PAGE_BYTES % FILTER_SLOTS];
}

static uint64_t lost_address(const struct confirmation *check, size_t index)
{
    return heap_block_address(&check->map->blocks.items[check->lost.items[index]]);
}

static void doubt_address(const struct confirmation *check, uint64_t address)
{
    uint32_t node = heap_map_may_hold(check->map, address) ? heap_map_find(check->map, address) : 0;

    if (node)
        unreached_doubt(check->draft, node);
}

static void doubt_page(void *context, const struct word_run *page)
{
    const struct confirmation *check = context;
    size_t index = BINARY_SEARCH(each, check->lost.count, lost_address(check, each) < page->address);

    for (; index < check->lost.count && lost_address(check, index) < page->address + HASHED_PAGE_BYTES; index++)
        unreached_doubt(check->draft, check->lost.items[index]);
    for (size_t word = 0; word < page->count; word++)
        if (heap_map_may_hold(check->map, page->words[word]) && *filter_slot(check, page->words[word]))
            doubt_address(check, page->words[word]);
}

static void note_changed_page(void *context, const struct word_run *page)
{
    struct confirmation *check = context;

    doubt_page(check, page);
    for (size_t word = 0; word < page->count; word++) {
        if (heap_map_may_hold(check->map, page->words[word]) && heap_map_find(check->map, page->words[word])) {
            *VECTOR_ADD(&check->hot_pages) = page->address;
            return;
        }
    }
}

static void doubt_thread_words(void *context, const struct thread_words *words)
{
    for (size_t word = 0; word < words->count; word++)
        doubt_address(context, words->words[word]);
}

/* A chunk that merges with free neighbours on both sides is not written to, so only a new walk shows that it is free.
 */
static void drop_freed_chunks(struct confirmation *check)
{
    CLEANUP(heap_map_deinit) struct heap_map now = {0};

    heap_map_init(&now, check->map->most_blocks);
    glibc_chunks_find(&now, check->source);
    heap_map_finish(&now);
    VECTOR_EACH (node, &check->lost) {
        struct heap_block *block = draft_block(check->draft, *node);
        const struct heap_block *found = &now.blocks.items[heap_map_find(&now, heap_block_address(block))];

        if (block->origin != ORIGIN_MALLOC || (found->first_word == block->first_word && found->words == block->words))
            continue;
        unreached_doubt(check->draft, *node);
        block->is_free = true;
    }
}

static void check_while_held(void *context, int64_t deadline_ns)
{
    struct confirmation *check = context;

    thread_words_visit(check->source, doubt_thread_words, check);
    VECTOR_EACH (address, &check->hot_pages) {
        struct word_run page = {.address = *address};

        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            return;
        if (memory_source_next_run(check->source, &page, *address + HASHED_PAGE_BYTES))
            doubt_page(check, &page);
    }
    check->is_complete = true;

    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t spare_ns = MIN(SPARE_HOLD_NS, (deadline_ns - now_ns) / 2);
    if (check->chunk_walk_ns < spare_ns)
        drop_freed_chunks(check);
    page_hashes_compare(check->before, check->source, now_ns + spare_ns, doubt_page, check);
}

static bool has_lost_blocks(const struct confirmation *check)
{
    VECTOR_EACH (node, &check->lost)
        if (draft_block(check->draft, *node)->verdict == BLOCK_LOST)
            return true;
    return false;
}

static void check_lost_blocks(struct confirmation *check)
{
    for (size_t index = 0; index < check->lost.count; index++) {
        *filter_slot(check, lost_address(check, index)) = true;
        *filter_slot(check, lost_address(check, index) + HASHED_PAGE_BYTES) = true;
    }
    memory_source_refresh(check->source);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    drop_freed_chunks(check);
    check->chunk_walk_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    page_hashes_compare(check->before, check->source, INT64_MAX, note_changed_page, check);
    if (!has_lost_blocks(check))
        return;
    bool was_held = memory_source_hold(check->source, check_while_held, check);
    if (!was_held || !check->is_complete)
        VECTOR_EACH (node, &check->lost)
            unreached_doubt(check->draft, *node);
}

void confirm_lost(struct draft_graph *draft, const struct page_hashes *before)
{
    AUTO_FREE bool *filter = memory_allocate(FILTER_SLOTS, sizeof *filter);
    struct confirmation check = {draft, draft->python->map, draft->python->source, before, .may_have_lost = filter};

    for (uint32_t node = 1; node < draft->graph->node_count; node++)
        if (draft_block(draft, node)->verdict == BLOCK_LOST && !draft_block(draft, node)->is_free)
            *VECTOR_ADD(&check.lost) = node;
    if (check.lost.count)
        check_lost_blocks(&check);
    VECTOR_FREE(&check.lost);
    VECTOR_FREE(&check.hot_pages);
}
