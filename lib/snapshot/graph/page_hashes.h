/* A hash of each writable page of a process, apart from its stacks. They tell later which pages have changed, and need
 * nothing of the kernel that would slow the process down. */
#pragma once

#include "snapshot/source/memory_source.h"

enum { HASHED_PAGE_BYTES = 4096, PAGE_NUMBER_BITS = 36, PAGE_HASH_BITS = 28 };

struct page_hash {
    uint64_t number : PAGE_NUMBER_BITS;
    uint64_t hash : PAGE_HASH_BITS;
};

/* All zeros is empty. */
struct page_hashes {
    VECTOR(struct page_hash) pages; /* sorted by address */
    int64_t took_ns;
};

void page_hashes_take(struct page_hashes *hashes, struct memory_source *source);
void page_hashes_deinit(struct page_hashes *hashes);

/* A page that is new or gone has changed too, and the latter has no words. */
typedef void page_visitor(void *context, const struct word_run *page, bool has_changed);
/* Visits all pages. Returns false if it stopped because CLOCK_MONOTONIC had passed the deadline. */
bool page_hashes_compare(const struct page_hashes *hashes, struct memory_source *source, int64_t deadline_ns,
                         page_visitor *visit, void *context);
