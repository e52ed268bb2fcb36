#include "daemon/inspect/page_states.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "process/proc.h"

/* Bits of an entry in /proc/PID/pagemap. */
enum { ENTRY_EXCLUSIVE = 56, ENTRY_OF_FILE = 61, ENTRY_SWAPPED = 62, ENTRY_PRESENT = 63 };

enum { KIB = 1024, DECIMAL = 10, WORTH_COUNTING = 1 << 30 };

/* The kernel's struct pm_scan_arg and struct page_region, since Linux 6.7. */
struct page_search {
    uint64_t size;
    uint64_t flags;
    uint64_t start;
    uint64_t end;
    uint64_t walk_end;
    uint64_t results;
    uint64_t result_capacity;
    uint64_t max_pages;
    uint64_t inverted;
    uint64_t all_of;
    uint64_t any_of;
    uint64_t reported;
};

struct page_search_result {
    uint64_t start;
    uint64_t end;
    uint64_t categories;
};

enum { SEARCH_PRESENT = 1 << 3, SEARCH_SWAPPED = 1 << 4 };
#define PAGEMAP_SEARCH _IOWR('f', 16, struct page_search)

/* How many pages of a mapping are resident or swapped, or UINT64_MAX if that is not known. */
static uint64_t count_pages_in_use(struct page_reader *reader, uint64_t mapping_start)
{
    static const char *const labels[] = {"\nRss:", "\nSwap:", "\nShared_Hugetlb:", "\nPrivate_Hugetlb:"};
    AUTO_FREE char *heading = text_format("\n%08" PRIx64 "-", mapping_start);
    uint64_t kib = 0;

    if (!reader->smaps)
        reader->smaps = proc_read(reader->view, "smaps", NULL);
    const char *entry = reader->smaps ? strstr(reader->smaps, heading) : NULL;
    for (size_t index = 0; index < ARRAY_LENGTH(labels); index++) {
        const char *line = entry ? strstr(entry, labels[index]) : NULL;

        if (!line)
            return UINT64_MAX;
        kib += strtoull(line + strlen(labels[index]), NULL, DECIMAL);
    }
    return kib * KIB / reader->page_size;
}

/* Returns an address below which the range has no page in use. An older kernel only says how many there are. */
static uint64_t skip_unused(struct page_reader *reader, uint64_t mapping_start, uint64_t start, uint64_t end)
{
    struct page_search_result result = {0};
    struct page_search search = {.size = sizeof search,
                                 .start = start,
                                 .end = end,
                                 .results = (uintptr_t)&result,
                                 .result_capacity = 1,
                                 .max_pages = 1,
                                 .any_of = SEARCH_PRESENT | SEARCH_SWAPPED,
                                 .reported = SEARCH_PRESENT | SEARCH_SWAPPED};
    int found = ioctl(reader->pagemap, PAGEMAP_SEARCH, &search);

    if (found >= 0)
        return found ? result.start : end;
    if (reader->counted_mapping != mapping_start && end - start >= WORTH_COUNTING) {
        reader->counted_mapping = mapping_start;
        reader->unseen_pages = count_pages_in_use(reader, mapping_start);
    }
    return reader->counted_mapping == mapping_start && !reader->unseen_pages ? end : start;
}

static uint8_t *read_stretch(struct page_reader *reader, uint64_t start, uint64_t count)
{
    uint64_t entries[PAGES_PER_STRETCH];
    ssize_t size =
        pread(reader->pagemap, entries, count * sizeof *entries, (off_t)(start / reader->page_size * sizeof *entries));
    uint8_t *states = NULL;

    for (ssize_t index = 0; index < size / (ssize_t)sizeof *entries; index++) {
        uint64_t entry = entries[index];

        if (!(entry >> ENTRY_SWAPPED))
            continue;
        states = states ? states : memory_allocate(count, 1);
        states[index] = (entry >> ENTRY_PRESENT ? PAGE_RESIDENT : PAGE_SWAPPED) |
                        (entry >> ENTRY_OF_FILE & 1 ? PAGE_OF_FILE : 0) |
                        (entry >> ENTRY_EXCLUSIVE & 1 ? PAGE_EXCLUSIVE : 0);
        /* Any other may be the kernel's page of zeros, which smaps does not count. */
        reader->unseen_pages -= reader->unseen_pages && states[index] & PAGE_EXCLUSIVE;
    }
    return states;
}

struct page_states page_reader_read(struct page_reader *reader, uint64_t mapping_start, uint64_t start, uint64_t end)
{
    uint64_t stretch_size = PAGES_PER_STRETCH * reader->page_size;
    struct page_states states = {.count = howmany(end - start, stretch_size)};

    states.stretches = memory_allocate(states.count, sizeof *states.stretches);
    for (uint64_t next = start; next < end; next += stretch_size) {
        uint64_t used = end - next > stretch_size ? skip_unused(reader, mapping_start, next, end) : next;

        if (used >= end)
            break;
        next += (used - next) / stretch_size * stretch_size;
        states.stretches[(next - start) / stretch_size] =
            read_stretch(reader, next, MIN(end - next, stretch_size) / reader->page_size);
    }
    return states;
}

void page_reader_deinit(struct page_reader *reader)
{
    cleanup_close(&reader->pagemap);
    free(reader->smaps);
}

void page_states_deinit(struct page_states *states)
{
    for (uint64_t index = 0; index < states->count; index++)
        free(states->stretches[index]);
    free(states->stretches);
}

uint64_t page_states_count(const struct page_states *states, uint64_t first, uint64_t end, unsigned mask,
                           unsigned wanted)
{
    uint64_t pages = 0;

    for (uint64_t base = first - first % PAGES_PER_STRETCH; base < end; base += PAGES_PER_STRETCH) {
        const uint8_t *stretch = states->stretches[base / PAGES_PER_STRETCH];
        uint64_t limit = stretch ? MIN(end - base, PAGES_PER_STRETCH) : 0;

        for (uint64_t index = MAX(first, base) - base; index < limit; index++)
            pages += (stretch[index] & mask) == wanted;
    }
    return pages;
}
