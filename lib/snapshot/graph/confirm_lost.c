#include "snapshot/graph/confirm_lost.h"

#include "base/clock.h"
#include "base/search.h"
#include "base/sort.h"
#include "snapshot/graph/thread_words.h"
#include "snapshot/graph/unreached.h"
#include "snapshot/native/glibc_chunks.h"
#include "snapshot/native/other_allocators.h"
#include "snapshot/python/references.h"

enum {
    FILTER_SLOTS = 1 << 20,
    /* A process whose pages took longer than this to hash is too large to be compared during a hold. */
    SMALL_PROCESS_NS = 30 * NS_PER_MS,
    /* In a larger one, lost blocks below this part of its memory are not worth reading all of it again. */
    NEGLIGIBLE_PART = 10000,
};

struct folded_part {
    uint64_t start;
    uint64_t end;
};

struct confirmation {
    struct draft_graph *draft;
    const struct heap_map *map;
    struct memory_source *source;
    const struct page_hashes *before;
    VECTOR(uint32_t) lost;                 /* sorted by address */
    VECTOR(struct folded_part) lost_parts; /* the folded parts of lost objects, sorted by address */
    VECTOR(uint64_t) hot_pages;            /* those that have changed, and have pointers in them */
    bool *may_have_lost; /* by the hash of a page: whether a lost block begins in it or just before it */
    struct heap_map now; /* the blocks of the latest walk, apart from pymalloc's */
    int64_t walk_ns;
    bool has_other_allocator; /* some lost block is of an allocator other than glibc's and CPython's */
    bool counts_free_space;
    bool has_read_hot_pages;
    bool has_compared_all_pages;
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

/* The collector's lists lead to the header in front of an object, and keep nothing. */
static bool leads_to_lost_block(const struct confirmation *check, uint64_t word)
{
    if (!heap_map_may_hold(check->map, word) || !*filter_slot(check, word))
        return false;

    const struct heap_block *block = &check->map->blocks.items[heap_map_find(check->map, word)];
    return block->verdict == BLOCK_LOST && word >= heap_block_object(block);
}

/* A word may come into use without being written, as when a list grows back over its dead tail. */
static bool may_be_in_use(const struct confirmation *check, uint64_t address)
{
    uint32_t node = heap_map_find(check->map, address);
    const struct heap_claim *claim = heap_map_seek_claim(&check->now, address);

    if (node)
        return check->map->blocks.items[node].verdict != BLOCK_LOST;
    size_t below = BINARY_SEARCH(index, check->lost_parts.count, check->lost_parts.items[index].start <= address);
    if (below && address < check->lost_parts.items[below - 1].end)
        return false;
    return check->counts_free_space || !claim || claim->start > address || heap_map_find(&check->now, address);
}

static void doubt_blocks_in_page(const struct confirmation *check, uint64_t page)
{
    size_t index = BINARY_SEARCH(each, check->lost.count, lost_address(check, each) < page);

    for (; index < check->lost.count && lost_address(check, index) < page + HASHED_PAGE_BYTES; index++)
        unreached_doubt(check->draft, check->lost.items[index]);
}

static void check_page(void *context, const struct word_run *page, bool has_changed)
{
    const struct confirmation *check = context;

    if (has_changed)
        doubt_blocks_in_page(check, page->address);
    for (size_t index = 0; index < page->count; index++)
        if (leads_to_lost_block(check, page->words[index]) &&
            (has_changed || may_be_in_use(check, page->address + index * WORD)))
            doubt_address(check, page->words[index]);
}

static void check_page_and_note_if_hot(void *context, const struct word_run *page, bool has_changed)
{
    struct confirmation *check = context;

    check_page(check, page, has_changed);
    for (size_t word = 0; has_changed && word < page->count; word++) {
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

/* An allocator may free a block without writing to it, so only a new walk shows that it is free. */
static void drop_freed_blocks(struct confirmation *check)
{
    struct heap_map *now = &check->now;

    memory_source_refresh(check->source);
    heap_map_deinit(now);
    heap_map_init(now, check->map->most_blocks);
    glibc_chunks_find(now, check->source);
    heap_map_finish(now);
    if (check->has_other_allocator) {
        other_allocators_find(now, check->source);
        heap_map_finish(now);
    }
    VECTOR_EACH (node, &check->lost) {
        struct heap_block *block = draft_block(check->draft, *node);
        const struct heap_block *found = &now->blocks.items[heap_map_find(now, heap_block_address(block))];

        if (block->origin == ORIGIN_PYMALLOC ||
            (found->first_word == block->first_word && found->words == block->words))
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
            check_page(check, &page, true);
    }
    check->has_read_hot_pages = true;

    /* The rest takes at most half of the time, so that there is some left for another hold if this one is late. */
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    deadline_ns = now_ns + (deadline_ns - now_ns) / 2;
    if (check->counts_free_space || now_ns + check->walk_ns + check->before->took_ns > deadline_ns)
        return;
    drop_freed_blocks(check);
    check->has_compared_all_pages = page_hashes_compare(check->before, check->source, deadline_ns, check_page, check);
}

static bool hold_and_check(struct confirmation *check)
{
    check->has_read_hot_pages = false;
    bool was_held = memory_source_hold(check->source, check_while_held, check);
    thread_words_visit_kernel(check->source, doubt_thread_words, check);
    return was_held && check->has_read_hot_pages;
}

static uint64_t lost_bytes(const struct confirmation *check)
{
    uint64_t bytes = 0;

    VECTOR_EACH (node, &check->lost)
        if (draft_block(check->draft, *node)->verdict == BLOCK_LOST)
            bytes += heap_map_size(check->map, draft_block(check->draft, *node));
    return bytes;
}

static bool is_worth_checking(const struct confirmation *check)
{
    return lost_bytes(check) > (check->counts_free_space ? check->source->anonymous_bytes / NEGLIGIBLE_PART : 0);
}

static bool search_all_pages(struct confirmation *check, page_visitor *visit)
{
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

    if (!is_worth_checking(check))
        return false;
    drop_freed_blocks(check);
    check->walk_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    return page_hashes_compare(check->before, check->source, INT64_MAX, visit, check);
}

/* Returns false if none of the blocks that are still lost can be confirmed. */
static bool check_lost_blocks(struct confirmation *check)
{
    bool is_large = check->before->took_ns > SMALL_PROCESS_NS;

    check->counts_free_space = is_large;
    if (!search_all_pages(check, check_page_and_note_if_hot) || !is_worth_checking(check))
        return false;
    bool was_held = hold_and_check(check);
    if (was_held && check->has_compared_all_pages)
        return true;
    /* On a busy machine a hold may run out of time, and the second has less to do. */
    check->counts_free_space = true;
    if (!was_held && !hold_and_check(check))
        return false;
    return search_all_pages(check, check_page) && (is_large || search_all_pages(check, check_page));
}

/* The folded part is the one that the map does not have. A header of less than 16 bytes may come before it. */
static void add_lost_part(void *context, uint64_t target, enum reference_kind kind)
{
    struct confirmation *check = context;
    const struct heap_block *object = draft_block(check->draft, check->lost.items[check->lost.count - 1]);
    uint64_t start = target - target % (2 * (uint64_t)WORD);

    if (kind == REFERENCE_CERTAIN && !heap_map_find(check->map, target))
        *VECTOR_ADD(&check->lost_parts) = (struct folded_part){start, start + (uint64_t)object->folded_words * WORD};
}

static void add_lost_block(struct confirmation *check, uint32_t node)
{
    const struct heap_block *block = draft_block(check->draft, node);

    *VECTOR_ADD(&check->lost) = node;
    *filter_slot(check, heap_block_address(block)) = true;
    *filter_slot(check, heap_block_address(block) + HASHED_PAGE_BYTES) = true;
    if (block->is_object && block->folded_words)
        python_visit_references(check->draft->python, block, add_lost_part, check);
    if (block->origin == ORIGIN_ALLOCATOR)
        check->has_other_allocator = true;
}

void confirm_lost(struct draft_graph *draft, const struct page_hashes *before)
{
    AUTO_FREE bool *filter = memory_allocate(FILTER_SLOTS, sizeof *filter);
    struct confirmation check = {draft, draft->python->map, draft->python->source, before, .may_have_lost = filter};

    for (uint32_t node = 1; node < draft->graph->node_count; node++)
        if (draft_block(draft, node)->verdict == BLOCK_LOST && !draft_block(draft, node)->is_free)
            add_lost_block(&check, node);
    VECTOR_SORT_BY(&check.lost_parts, start, SORT_ASCENDING);
    if (!check_lost_blocks(&check))
        VECTOR_EACH (node, &check.lost)
            unreached_doubt(draft, *node);
    heap_map_deinit(&check.now);
    VECTOR_FREE(&check.lost_parts);
    VECTOR_FREE(&check.lost);
    VECTOR_FREE(&check.hot_pages);
}
