#include "snapshot/source/page_copy.h"

#include "base/clock.h"
#include "base/sort.h"
#include "snapshot/source/source_state.h"

/* A pass goes through the regions once for each of these, in order. */
enum urgency {
    URGENCY_STACK,
    URGENCY_EDITED,    /* a few of the page's words have changed, as counts and pointers do */
    URGENCY_POINTED,   /* a word that has changed points to it */
    URGENCY_REWRITTEN, /* most have, as in an array of numbers, or the page is new */
    URGENCY_SETTLED,
    URGENCY_NUMBERS, /* it cannot matter what the page has; see has_only_numbers */
    URGENCIES,
};

struct copier {
    struct memory_source *source;
    struct page_copy *copy;
    const bool *lacks_file;
    struct extents earlier; /* what was copied ahead of the hold; such a page keeps its place */
    uint8_t *urgencies;     /* for each of those pages, by its place */
    bool has_compared;
    bool rereads_settled_pages;
    bool has_overflowed;

    /* How far the pass has got. */
    enum urgency urgency;
    size_t region;
    uint64_t page;
};

uint64_t page_copy_estimate(const struct memory_source *source)
{
    uint64_t pages = 0;

    VECTOR_EACH (region, &source->regions) {
        unsigned mask = region_kind_is_shared(region->kind) ? PAGE_RESIDENT : PAGE_RESIDENT | PAGE_OF_FILE;
        uint64_t count = (region->end - region->start) / source->page_size;

        pages += page_states_count(&region->states, 0, count, mask, PAGE_RESIDENT);
    }
    return pages * source->page_size;
}

static bool is_address(const struct memory_source *source, uint64_t word)
{
    return word >= source->regions.items[0].start && word % WORD == 0 && memory_source_region(source, word);
}

/* Whether a page is full of floating-point numbers or text, and has no word that could be a pointer or the header of a
 * chunk. Such words are too large for either, unless they are a float beside a zero. */
static bool has_only_numbers(const struct memory_source *source, const uint64_t *words)
{
    enum { ADDRESS_BITS = 48, HALF_BITS = 32, LEAST_FLOAT = 0x30000000, LEAST_NUMBERS_SHARE = 8, MANTISSA_BITS = 52 };
    size_t count = (size_t)source->page_size / WORD;
    size_t numbers = 0;

    for (size_t index = 0; index < count; index++) {
        uint64_t word = words[index];

        if (word >> ADDRESS_BITS)
            numbers += ~word >> MANTISSA_BITS != 0;
        else if (word && (word < LEAST_FLOAT || word >> HALF_BITS || is_address(source, word)))
            return false;
    }
    return numbers >= count / LEAST_NUMBERS_SHARE;
}

/* The copy's own fresh pages are most of what it costs, and most of a growing job is tensors. So a page that has only
 * numbers is left as zeros. */
static size_t fetch_sparsely(struct copier *copier, const struct process_mapping *mapping, uint64_t start, uint64_t end,
                             uint64_t offset, enum page_content *content)
{
    struct memory_source *source = copier->source;
    size_t page_size = (size_t)source->page_size;
    const uint64_t *words = source->state->run;
    size_t size = source_fetch(source, mapping, NULL, start, source->state->run,
                               (size_t)MIN(end - start, SOURCE_RUN_SIZE), content);

    for (size_t done = 0; done < size; done += page_size) {
        bool is_numbers = has_only_numbers(source, words + done / WORD);

        copier->urgencies[(offset + done) / page_size] = is_numbers ? URGENCY_NUMBERS : URGENCY_EDITED;
        if (!is_numbers)
            memcpy(copier->copy->bytes + offset + done, words + done / WORD, page_size);
    }
    return size;
}

static void fetch_range(struct copier *copier, uint64_t start, uint64_t end, uint64_t offset)
{
    static const uint8_t states[] = {
        [CONTENT_MISSING] = PAGE_SWAPPED,
        [CONTENT_OF_FILE] = PAGE_RESIDENT | PAGE_OF_FILE,
        [CONTENT_WRITTEN] = PAGE_RESIDENT,
    };
    const struct process_mapping *mapping = process_maps_find(&copier->source->state->maps, start);
    struct page_copy *copy = copier->copy;

    while (start < end) {
        enum page_content content;
        bool is_new_heap = offset >= copy->used && mapping && !mapping->inode;
        size_t size = is_new_heap ? fetch_sparsely(copier, mapping, start, end, offset, &content)
                                  : source_fetch(copier->source, mapping, NULL, start, copy->bytes + offset,
                                                 (size_t)(end - start), &content);

        if (states[content])
            extents_add(&copy->extents, (struct extent){start, start + size, offset, states[content]});
        start += size;
        offset += size;
    }
}

static void copy_new_range(struct copier *copier, uint64_t start, uint64_t end)
{
    struct page_copy *copy = copier->copy;

    if (end - start > copy->capacity - copy->used) {
        copier->has_overflowed = true;
        return;
    }
    fetch_range(copier, start, end, copy->used);
    copy->used += (size_t)(end - start);
}

/* A new pointer may lead to new data in a page that can otherwise wait, such as the items of a list that has just
 * moved. */
static void follow_pointer(struct copier *copier, uint64_t address)
{
    uint8_t state;

    extents_probe(&copier->earlier, address, 1, &state);
    if (!state)
        return;
    uint8_t *urgency = &copier->urgencies[extents_offset_of(&copier->earlier, address) / copier->source->page_size];
    uint8_t next = copier->urgency < URGENCY_POINTED ? URGENCY_POINTED : URGENCY_REWRITTEN;
    *urgency = MIN(*urgency, next);
}

static void fetch_and_follow(struct copier *copier, uint64_t start, uint64_t end, uint64_t offset)
{
    uint64_t *before = copier->source->state->run;

    while (start < end) {
        const uint64_t *now = (const void *)(copier->copy->bytes + offset);
        size_t size = (size_t)MIN(end - start, SOURCE_RUN_SIZE);

        memcpy(before, now, size);
        fetch_range(copier, start, start + size, offset);
        for (size_t index = 0; index < size / WORD; index++) {
            if (now[index] == before[index])
                continue;
            follow_pointer(copier, now[index]);
            follow_pointer(copier, now[index] + copier->source->page_size);
        }
        start += size;
        offset += size;
    }
}

/* The range lies in one extent of the first pass, which has the given state. */
static void copy_known_range(struct copier *copier, uint64_t start, uint64_t end, uint8_t state)
{
    uint64_t page_size = copier->source->page_size;
    uint64_t offset = extents_offset_of(&copier->earlier, start);

    while (start < end) {
        const uint8_t *urgencies = copier->urgencies + offset / page_size;
        uint64_t size = page_size;

        while (start + size < end && urgencies[size / page_size] == *urgencies)
            size += page_size;
        bool is_due = copier->urgency == URGENCY_STACK || copier->urgency == *urgencies;
        if (is_due && copier->urgency >= URGENCY_SETTLED && !copier->rereads_settled_pages)
            extents_add(&copier->copy->extents, (struct extent){start, start + size, offset, state});
        else if (is_due && copier->urgency < URGENCY_REWRITTEN)
            fetch_and_follow(copier, start, start + size, offset);
        else if (is_due)
            fetch_range(copier, start, start + size, offset);
        start += size;
        offset += size;
    }
}

/* Copies those pages of the range whose turn it is. */
static void copy_range(struct copier *copier, uint64_t start, uint64_t end)
{
    while (start < end) {
        uint8_t state;
        uint64_t size = extents_probe(&copier->earlier, start, end - start, &state);

        if (state && copier->has_compared)
            copy_known_range(copier, start, start + size, state);
        else if (!state && (copier->urgency == URGENCY_STACK || copier->urgency == URGENCY_REWRITTEN))
            copy_new_range(copier, start, start + size);
        start += size;
    }
}

static bool is_wanted(const struct copier *copier, const struct source_region *region, uint64_t page)
{
    uint8_t state = page_states_get(&region->states, page);

    if (!(state & PAGE_OF_FILE) || region_kind_is_shared(region->kind))
        return state;
    return region->kind == REGION_MODULE && copier->lacks_file[region->module];
}

/* Copies the region's next few wanted pages, or skips the next few others. */
static void copy_step(struct copier *copier, const struct source_region *region, uint64_t page_count)
{
    uint64_t page_size = copier->source->page_size;
    uint64_t first = copier->page;
    uint64_t limit = MIN(page_count, first + SOURCE_RUN_SIZE / page_size);
    bool are_wanted = is_wanted(copier, region, first);

    do
        copier->page = page_states_skip(&region->states, copier->page);
    while (copier->page < limit && is_wanted(copier, region, copier->page) == are_wanted);
    if (are_wanted)
        copy_range(copier, region->start + first * page_size, region->start + copier->page * page_size);
}

/* Goes on with the pass. Returns whether it is complete. */
static bool copy_until(struct copier *copier, int64_t deadline_ns)
{
    const struct memory_source *source = copier->source;

    while (copier->urgency < URGENCIES) {
        if (copier->has_overflowed || memory_source_has_failed(source))
            return false;
        if (copier->region == source->regions.count) {
            copier->urgency++;
            copier->region = 0;
            continue;
        }
        const struct source_region *region = &source->regions.items[copier->region];
        uint64_t page_count = (region->end - region->start) / source->page_size;
        if (copier->page >= page_count || (region->kind == REGION_STACK) != (copier->urgency == URGENCY_STACK)) {
            copier->region++;
            copier->page = 0;
        } else if (clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
            copy_step(copier, region, page_count);
        } else {
            return false;
        }
    }
    return true;
}

static enum urgency compare_page(const struct memory_source *source, const uint64_t *before, const uint64_t *now)
{
    size_t count = (size_t)source->page_size / WORD;
    size_t changed = 0;

    if (has_only_numbers(source, now))
        return URGENCY_NUMBERS;
    if (memcmp(before, now, count * WORD) == 0)
        return URGENCY_SETTLED;
    for (size_t index = 0; index < count; index++)
        changed += before[index] != now[index];
    return changed < count / 2 ? URGENCY_EDITED : URGENCY_REWRITTEN;
}

static void compare_extent(struct copier *copier, const struct extent *extent)
{
    struct memory_source *source = copier->source;
    size_t page_size = (size_t)source->page_size;
    const uint64_t *now = source->state->run;

    for (uint64_t address = extent->start; address < extent->end;) {
        const struct process_mapping *mapping = process_maps_find(&source->state->maps, address);
        uint64_t offset = extent->offset + (address - extent->start);

        if (!mapping) {
            copier->urgencies[offset / page_size] = URGENCY_REWRITTEN;
            address += page_size;
            continue;
        }
        size_t size = (size_t)MIN(MIN(extent->end, mapping->end) - address, SOURCE_RUN_SIZE);
        enum page_content content;

        size = source_fetch(source, mapping, NULL, address, source->state->run, size, &content);
        for (size_t done = 0; done < size; done += page_size) {
            const uint64_t *before = (const void *)(copier->copy->bytes + offset + done);

            copier->urgencies[(offset + done) / page_size] =
                extent->state & PAGE_RESIDENT ? compare_page(source, before, now + done / WORD) : URGENCY_REWRITTEN;
        }
        address += size;
    }
}

static bool copy_missing_pages(struct copier *copier)
{
    struct page_copy *copy = copier->copy;

    if (!copy_until(copier, INT64_MAX))
        return false;
    VECTOR_EACH (extent, &copy->extents.list)
        *VECTOR_ADD(&copier->earlier.list) = *extent;
    copy->extents.list.count = 0;
    VECTOR_SORT_BY(&copier->earlier.list, start, SORT_ASCENDING);
    copier->urgency = URGENCY_STACK;
    return true;
}

/* Copies the running process, compares the copy with it, and gets ready for the hold. A process that grows fast gains
 * more during one pass than the hold has time for, so shorter passes catch up with it. */
static bool copy_ahead(struct copier *copier)
{
    enum { MOST_PASSES = 3, LONG_PASS_BYTES = 32 << 20 };
    struct page_copy *copy = copier->copy;
    size_t first_pass_bytes = 0;

    for (int pass = 1;; pass++) {
        size_t used_before = copy->used;

        if (!copy_missing_pages(copier))
            return false;
        if (pass == 1)
            first_pass_bytes = copy->used;
        if (pass == MOST_PASSES || copy->used - used_before < LONG_PASS_BYTES)
            break;
        memory_source_refresh(copier->source);
    }
    /* There is no time to compare the later passes' pages, and all that can matter of them go in the hold. */
    VECTOR_EACH (extent, &copier->earlier.list)
        if (extent->offset < first_pass_bytes)
            compare_extent(copier, extent);
    copier->has_compared = true;
    return true;
}

static void keep_kernel_root(uint64_t value, void *context)
{
    struct page_copy *copy = context;

    *VECTOR_ADD(&copy->kernel_roots) = value;
}

static void copy_while_held(void *context, int64_t deadline_ns)
{
    struct copier *copier = context;

    memory_source_refresh(copier->source);
    memory_source_visit_kernel_roots(copier->source, keep_kernel_root, copier->copy);
    copier->rereads_settled_pages = true;
    copier->copy->is_of_one_moment = copy_until(copier, deadline_ns);
    copier->rereads_settled_pages = false;
}

/* There is room for the process to grow meanwhile, which takes no memory until it is used. */
static bool reserve(struct page_copy *copy, uint64_t size, uint64_t most_bytes)
{
    enum { LEAST_SPARE = 1 << 28 };
    size_t capacity = (size_t)MIN(most_bytes, 2 * size + LEAST_SPARE);
    void *bytes = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, capacity, MADV_DONTDUMP);
    copy->bytes = bytes;
    copy->capacity = capacity;
    return true;
}

bool page_copy_take(struct page_copy *copy, struct memory_source *source, const bool *lacks_file, uint64_t most_bytes)
{
    struct copier copier = {.source = source, .copy = copy, .lacks_file = lacks_file};

    if (!reserve(copy, page_copy_estimate(source), most_bytes))
        return false;
    size_t page_count = copy->capacity / (size_t)source->page_size + 1;
    copier.urgencies = memset(memory_allocate(page_count, 1), URGENCY_EDITED, page_count);
    bool is_complete = source->is_still || copy_ahead(&copier);

    if (is_complete) {
        if (!memory_source_hold(source, copy_while_held, &copier))
            copy->is_of_one_moment = false;
        is_complete = copy_until(&copier, INT64_MAX) && !copier.has_overflowed && !memory_source_has_failed(source);
    }
    VECTOR_SORT_BY(&copy->extents.list, start, SORT_ASCENDING);
    VECTOR_FREE(&copier.earlier.list);
    free(copier.urgencies);
    return is_complete;
}

void page_copy_deinit(struct page_copy *copy)
{
    if (copy->bytes)
        munmap(copy->bytes, copy->capacity);
    VECTOR_FREE(&copy->extents.list);
    VECTOR_FREE(&copy->kernel_roots);
}
