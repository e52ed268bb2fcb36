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
};

void page_hashes_take(struct page_hashes *hashes, struct memory_source *source);
void page_hashes_deinit(struct page_hashes *hashes);

/* A page that is gone has no words. */
typedef void changed_page_visitor(void *context, const struct word_run *page);
/* Visits the pages that are new, changed or gone, until CLOCK_MONOTONIC has passed the deadline. */
void page_hashes_compare(const struct page_hashes *hashes, struct memory_source *source, int64_t deadline_ns,
                         changed_page_visitor *visit, void *context);
