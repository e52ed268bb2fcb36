#include "scan/page_states.h"

#include <sys/ioctl.h>

#include "base/constants.h"
#include "base/search.h"
#include "base/text.h"
#include "process/maps.h"
#include "process/proc.h"

/* Bits of an entry in /proc/PID/pagemap. */
enum { ENTRY_EXCLUSIVE = 56, ENTRY_GUARD = 58, ENTRY_OF_FILE = 61, ENTRY_SWAPPED = 62, ENTRY_PRESENT = 63 };

/* For a range of this size, smaps is worth reading, since it may show that the rest of the range is unused. */
enum { WORTH_COUNTING = 1 << 30 };

/* Without pagemap, a page that was never touched can only be told by reading it, which takes time and may make it take
 * up memory. If a mapping has more unused bytes than these limits, only its two ends are taken to be in use. */
enum { MOST_UNUSED_PRIVATE = 1 << 30, MOST_UNUSED_SHARED = 1 << 26, USED_AT_EACH_END = 1 << 25 };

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

enum { SEARCH_PRESENT = 1 << 3, SEARCH_SWAPPED = 1 << 4, SEARCH_ZERO_PAGE = 1 << 5 };
#define PAGEMAP_SEARCH _IOWR('f', 16, struct page_search)

static void add_smaps_line(const char *line, struct mapping_usage *usage)
{
    const struct {
        const char *label;
        uint64_t *sum;
    } fields[] = {
        {"Rss:", &usage->rss},
        {"Pss:", &usage->pss},
        {"Anonymous:", &usage->anonymous},
        {"Private_Dirty:", &usage->private_dirty},
        {"Swap:", &usage->outside_rss},
        {"Shared_Hugetlb:", &usage->outside_rss},
        {"Private_Hugetlb:", &usage->outside_rss},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
        if (text_starts_with(line, fields[index].label))
            *fields[index].sum += strtoull(line + strlen(fields[index].label), NULL, DECIMAL) * KIB;
}

void page_reader_read_smaps(struct page_reader *reader)
{
    AUTO_FREE char *text = reader->has_read_smaps ? NULL : proc_read(reader->tid, "smaps", NULL);
    struct process_mapping heading;

    reader->has_read_smaps = true;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");

        if (process_mapping_parse(line, &heading))
            *VECTOR_ADD(&reader->smaps) =
                (struct mapping_usage){heading.start, heading.end, .is_shared = heading.shared};
        else if (reader->smaps.count)
            add_smaps_line(line, &reader->smaps.items[reader->smaps.count - 1]);
    }
}

/* Returns NULL for an address that is not mapped. */
static const struct mapping_usage *find_usage(struct page_reader *reader, uint64_t address)
{
    page_reader_read_smaps(reader);
    const struct mapping_usage *usages = reader->smaps.items;
    size_t below = BINARY_SEARCH(index, reader->smaps.count, usages[index].end <= address);
    return below < reader->smaps.count && usages[below].start <= address ? &usages[below] : NULL;
}

/* Counts the pages in use in the mappings from `mapping_start` up to `end`. */
static void count_unseen_pages(struct page_reader *reader, uint64_t mapping_start, uint64_t end)
{
    reader->counted_mapping = mapping_start;
    reader->counted_end = mapping_start;
    reader->unseen_pages = 0;
    while (reader->counted_end < end) {
        const struct mapping_usage *usage = find_usage(reader, reader->counted_end);

        if (!usage || usage->start != reader->counted_end) {
            reader->counted_end = UINT64_MAX;
            reader->unseen_pages = UINT64_MAX;
            return;
        }
        reader->counted_end = usage->end;
        reader->unseen_pages += (usage->rss + usage->outside_rss) / reader->page_size;
    }
}

static bool is_counted(const struct page_reader *reader, uint64_t mapping_start, uint64_t end)
{
    return reader->counted_mapping == mapping_start && end <= reader->counted_end;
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
    if (!is_counted(reader, mapping_start, end) && end - start >= WORTH_COUNTING)
        count_unseen_pages(reader, mapping_start, end);
    return is_counted(reader, mapping_start, end) && !reader->unseen_pages ? end : start;
}

static uint8_t decode_entry(uint64_t entry)
{
    /* A guard page is marked as swapped too. */
    if (!(entry >> ENTRY_SWAPPED) || entry >> ENTRY_GUARD & 1)
        return 0;
    return (entry >> ENTRY_PRESENT ? PAGE_RESIDENT : PAGE_SWAPPED) | (entry >> ENTRY_OF_FILE & 1 ? PAGE_OF_FILE : 0) |
           (entry >> ENTRY_EXCLUSIVE & 1 ? PAGE_EXCLUSIVE : 0);
}

static ssize_t read_entries(const struct page_reader *reader, uint64_t start, uint64_t *entries, size_t count)
{
    ssize_t size =
        pread(reader->pagemap, entries, count * sizeof *entries, (off_t)(start / reader->page_size * sizeof *entries));

    return size / (ssize_t)sizeof *entries;
}

size_t page_reader_probe(const struct page_reader *reader, uint64_t address, uint64_t count, uint8_t *state)
{
    enum { MOST_PROBED = 512 };
    uint64_t entries[MOST_PROBED];
    ssize_t known = read_entries(reader, address, entries, MIN(count, MOST_PROBED));
    ssize_t alike = 1;

    if (known <= 0)
        return 0;
    *state = decode_entry(entries[0]) & ~PAGE_EXCLUSIVE;
    while (alike < known && (decode_entry(entries[alike]) & ~PAGE_EXCLUSIVE) == *state)
        alike++;
    return (size_t)alike;
}

/* All pages that were read and never written are one page of the kernel's, which is not part of RSS. */
static void clear_zero_pages(const struct page_reader *reader, uint8_t *states, uint64_t start, uint64_t count)
{
    enum { RESULTS_AT_ONCE = 128 };
    struct page_search_result results[RESULTS_AT_ONCE] = {{0}};
    struct page_search search = {.size = sizeof search,
                                 .start = start,
                                 .end = start + count * reader->page_size,
                                 .results = (uintptr_t)results,
                                 .result_capacity = RESULTS_AT_ONCE,
                                 .all_of = SEARCH_ZERO_PAGE,
                                 .reported = SEARCH_ZERO_PAGE};

    for (int found = RESULTS_AT_ONCE; found == RESULTS_AT_ONCE && search.start < search.end;
         search.start = search.walk_end) {
        found = ioctl(reader->pagemap, PAGEMAP_SEARCH, &search);
        for (int index = 0; index < found; index++)
            memset(states + (results[index].start - start) / reader->page_size, 0,
                   (results[index].end - results[index].start) / reader->page_size);
    }
}

static uint8_t *read_stretch(struct page_reader *reader, uint64_t start, uint64_t count)
{
    uint64_t entries[PAGES_PER_STRETCH];
    ssize_t known = read_entries(reader, start, entries, count);
    uint8_t *states = NULL;

    for (ssize_t index = 0; index < known; index++) {
        uint8_t state = decode_entry(entries[index]);

        if (!state)
            continue;
        if (!states)
            states = memory_allocate(count, 1);
        states[index] = state;
        /* A page that is not exclusive may be the kernel's page of zeros, which smaps does not count. */
        if (reader->unseen_pages && states[index] & PAGE_EXCLUSIVE)
            reader->unseen_pages--;
    }
    if (states && reader->omits_zero_pages && memchr(states, PAGE_RESIDENT, count))
        clear_zero_pages(reader, states, start, count);
    return states;
}

/* The figures of one mapping, in pages. */
struct estimate {
    uint64_t spread; /* the resident pages are spread evenly over this many at the mapping's start */
    uint64_t resident;
    uint64_t exclusive; /* these are spread evenly over the resident ones */
};

static uint8_t estimate_state(const struct estimate *estimate, uint64_t page)
{
    uint64_t product = page * estimate->resident;

    if (page >= estimate->spread || product % estimate->spread >= estimate->resident)
        return 0;
    uint64_t place_among_resident = product / estimate->spread;
    bool is_exclusive = place_among_resident * estimate->exclusive % estimate->resident < estimate->exclusive;
    return PAGE_RESIDENT | (is_exclusive ? PAGE_EXCLUSIVE : 0);
}

/* The states of a whole mapping add up to its figures in smaps. Which of its pages they belong to is a guess. */
static void estimate_states(struct page_reader *reader, struct page_states *states, uint64_t start, uint64_t end)
{
    const struct mapping_usage *found = find_usage(reader, start);
    struct mapping_usage usage = found ? *found : (struct mapping_usage){.start = start, .end = end};
    uint64_t resident = usage.is_shared ? usage.rss : usage.anonymous;
    uint64_t used = resident + usage.outside_rss;
    uint64_t size = usage.end - usage.start;

    if (found && !used)
        return;
    states->is_partial = size > used + (usage.is_shared ? MOST_UNUSED_SHARED : MOST_UNUSED_PRIVATE);
    uint64_t spread = states->is_partial ? used + USED_AT_EACH_END : size;
    uint64_t page_size = reader->page_size;
    struct estimate estimate = {spread / page_size, resident / page_size, usage.private_dirty / page_size};
    uint8_t common = PAGE_SWAPPED | (usage.is_shared ? PAGE_OF_FILE : 0);

    for (uint64_t address = start; address < end; address += page_size) {
        if (address - usage.start >= spread)
            address = MAX(address, usage.end - MIN(size, USED_AT_EACH_END));
        if (address >= end)
            break;
        uint64_t page = (address - start) / page_size;
        uint8_t **stretch = &states->stretches[page / PAGES_PER_STRETCH];

        if (!*stretch)
            *stretch = memory_allocate(MIN(PAGES_PER_STRETCH, (end - start) / page_size), 1);
        (*stretch)[page % PAGES_PER_STRETCH] = common | estimate_state(&estimate, (address - usage.start) / page_size);
    }
}

struct page_states page_reader_read(struct page_reader *reader, uint64_t mapping_start, uint64_t start, uint64_t end)
{
    uint64_t stretch_size = PAGES_PER_STRETCH * reader->page_size;
    struct page_states states = {.count = howmany(end - start, stretch_size)};

    states.stretches = memory_allocate(states.count, sizeof *states.stretches);
    if (reader->pagemap < 0) {
        estimate_states(reader, &states, start, end);
        return states;
    }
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

void page_reader_rewind(struct page_reader *reader)
{
    VECTOR_FREE(&reader->smaps);
    reader->has_read_smaps = false;
    reader->counted_end = 0;
}

void page_reader_deinit(struct page_reader *reader)
{
    cleanup_close(&reader->pagemap);
    VECTOR_FREE(&reader->smaps);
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

        /* This has no branch, since it runs for every page in every sample. */
        for (uint64_t index = MAX(first, base) - base; index < limit; index++)
            pages += (stretch[index] & mask) == wanted;
    }
    return pages;
}
