#include "snapshot/graph/page_hashes.h"

#include "base/clock.h"

enum { PAGE_WORDS = HASHED_PAGE_BYTES / WORD, LANES = 8, WORD_BITS = 64 };

struct page_cursor {
    struct memory_source *source;
    size_t region;
    struct word_run run;  /* the words that were last read */
    struct word_run page; /* the part of them that is the current page */
};

static bool is_hashed(const struct source_region *region)
{
    return region->protection & PROT_WRITE && region->kind != REGION_STACK &&
           !(region->end / HASHED_PAGE_BYTES >> PAGE_NUMBER_BITS);
}

static bool next_run(struct page_cursor *cursor)
{
    for (; cursor->region < cursor->source->regions.count; cursor->region++) {
        const struct source_region *region = &cursor->source->regions.items[cursor->region];

        if (cursor->run.address < region->start)
            cursor->run = (struct word_run){.address = region->start};
        if (is_hashed(region) && memory_source_next_run(cursor->source, &cursor->run, region->end))
            return true;
    }
    return false;
}

static bool next_page(struct page_cursor *cursor)
{
    size_t done = cursor->page.count ? (size_t)(cursor->page.words - cursor->run.words) + cursor->page.count : 0;

    if (done == cursor->run.count) {
        if (!next_run(cursor))
            return false;
        done = 0;
    }
    cursor->page = (struct word_run){cursor->run.address + done * WORD, cursor->run.words + done,
                                     MIN((size_t)PAGE_WORDS, cursor->run.count - done)};
    return true;
}

/* Separate lanes let the processor work on several words at once. */
static struct page_hash hash_page(const struct word_run *page)
{
    uint64_t lanes[LANES] = {0};
    uint64_t hash = 0;

    for (size_t word = 0; word + LANES <= page->count; word += LANES)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] = hash_integer(lanes[lane] + page->words[word + lane]);
    for (size_t lane = 0; lane < LANES; lane++)
        hash = hash_integer(hash + lanes[lane]);
    return (struct page_hash){page->address / HASHED_PAGE_BYTES, hash >> (WORD_BITS - PAGE_HASH_BITS)};
}

void page_hashes_take(struct page_hashes *hashes, struct memory_source *source)
{
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

    for (struct page_cursor cursor = {.source = source}; next_page(&cursor);)
        *VECTOR_ADD(&hashes->pages) = hash_page(&cursor.page);
    hashes->took_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
}

void page_hashes_deinit(struct page_hashes *hashes)
{
    VECTOR_FREE(&hashes->pages);
}

bool page_hashes_compare(const struct page_hashes *hashes, struct memory_source *source, int64_t deadline_ns,
                         page_visitor *visit, void *context)
{
    const struct page_hash *earlier = hashes->pages.items;
    size_t next = 0;

    for (struct page_cursor cursor = {.source = source}; clock_ns(CLOCK_MONOTONIC) < deadline_ns;) {
        bool has_page = next_page(&cursor);
        struct page_hash now = has_page ? hash_page(&cursor.page) : (struct page_hash){0};

        for (; next < hashes->pages.count && (!has_page || earlier[next].number < now.number); next++)
            visit(context, &(struct word_run){.address = (uint64_t)earlier[next].number * HASHED_PAGE_BYTES}, true);
        if (!has_page)
            return true;
        bool was_there = next < hashes->pages.count && earlier[next].number == now.number;
        visit(context, &cursor.page, !was_there || earlier[next].hash != now.hash);
        next += was_there;
    }
    return false;
}
