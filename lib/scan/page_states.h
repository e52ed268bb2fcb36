/* The state of each page in a range of another process. A runtime may reserve terabytes and touch little of them, so
 * the states are kept in stretches of a fixed length, and one with no page in use costs neither time nor memory. */
#pragma once

#include "base/vector.h"

enum page_state {
    PAGE_RESIDENT = 1,
    PAGE_SWAPPED = 2,   /* or, where the states are estimated, possibly in use */
    PAGE_OF_FILE = 4,   /* a file's page or shared memory, and not an anonymous page or a private copy */
    PAGE_EXCLUSIVE = 8, /* no other process maps it */
};

enum { PAGES_PER_STRETCH = 1 << 13 };

/* All zeros has no pages. */
struct page_states {
    uint8_t **stretches; /* NULL for one whose states are all 0 */
    uint64_t count;      /* of stretches */
    bool is_partial;     /* pages that are in use may have the state 0 */
};

/* How much of one mapping is in use, in bytes, by /proc/PID/smaps. */
struct mapping_usage {
    uint64_t start;
    uint64_t end;
    uint64_t rss;
    uint64_t pss;
    uint64_t anonymous;
    uint64_t private_dirty;
    uint64_t outside_rss; /* swapped, or in hugetlb pages */
    bool is_shared;
};

/* Start with the first three or four fields, and zeros. */
struct page_reader {
    int pagemap; /* -1 if the system has none, as gVisor has not; the states are then estimated from smaps */
    int32_t tid; /* any living thread of the process */
    uint64_t page_size;
    bool omits_zero_pages; /* a page that was only read has the state 0, where the kernel can tell (Linux 6.7) */

    VECTOR(struct mapping_usage) smaps; /* sorted by address; empty until it is read, or if it cannot be */
    bool has_read_smaps;
    /* An older kernel cannot find the next page in use, so a mapping's pages are counted down from smaps' total. */
    uint64_t counted_mapping;
    uint64_t counted_end;
    uint64_t unseen_pages;
};

/* The range lies in the mapping that begins at `mapping_start`, which with pagemap may be several that adjoin. Ranges
 * come in the order of their addresses. */
struct page_states page_reader_read(struct page_reader *reader, uint64_t mapping_start, uint64_t start, uint64_t end);
/* Reads the present state of the page at `address`, which needs pagemap. Returns how many pages in a row are alike,
 * from 1 up to `count`, or 0 once the process has ended or called exec. PAGE_EXCLUSIVE is left out. */
size_t page_reader_probe(const struct page_reader *reader, uint64_t address, uint64_t count, uint8_t *state);
/* Forgets what smaps said, so that ranges can be read again from the lowest. */
void page_reader_rewind(struct page_reader *reader);
/* Reading smaps walks all the page tables, so it is done once, and only where pagemap is missing or would be slower. */
void page_reader_read_smaps(struct page_reader *reader);
void page_reader_deinit(struct page_reader *reader);

void page_states_deinit(struct page_states *states);

/* Pages are numbered from the start of the range. */
static inline uint8_t page_states_get(const struct page_states *states, uint64_t page)
{
    const uint8_t *stretch = states->stretches[page / PAGES_PER_STRETCH];

    return stretch ? stretch[page % PAGES_PER_STRETCH] : 0;
}

/* The first page after `page` that may be in use. */
static inline uint64_t page_states_skip(const struct page_states *states, uint64_t page)
{
    return states->stretches[page / PAGES_PER_STRETCH] ? page + 1 : (page / PAGES_PER_STRETCH + 1) * PAGES_PER_STRETCH;
}

/* How many pages from `first` up to `end` have a state that, masked, is `wanted`, which is not 0. */
uint64_t page_states_count(const struct page_states *states, uint64_t first, uint64_t end, unsigned mask,
                           unsigned wanted);
