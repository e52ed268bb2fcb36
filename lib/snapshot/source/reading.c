/* Every read first probes the state of its pages, and copies only those that are resident. The regions' states will not
 * do for that: since they were read, a page may have been written, freed, swapped out or replaced by a device. */
#include "scan/mapping_kinds.h"
#include "snapshot/source/module_files.h"
#include "snapshot/source/regions.h"

/* A shorter run comes through the cache, since the next is usually close by. */
enum { SHORTEST_DIRECT_RUN = 1 << 15 };

static inline bool has_failed(const struct memory_source *source)
{
    return source->state->has_ended ||
           (source->is_cancelled && atomic_load_explicit(source->is_cancelled, memory_order_relaxed));
}

bool memory_source_has_failed(const struct memory_source *source)
{
    return has_failed(source);
}

static enum page_content content_of_resident(const struct process_mapping *mapping, uint8_t state)
{
    if (!(state & PAGE_OF_FILE) || region_kind_is_shared(region_kind_of_mapping(mapping)))
        return CONTENT_WRITTEN;
    /* The kernel's huge page of zeros counts as a file's. Or else a file has been mapped here since. */
    return mapping_is_anonymous(mapping) ? CONTENT_UNTOUCHED : CONTENT_OF_FILE;
}

/* Counts a page that was resident when the regions were read, and has been swapped out or is being moved. */
static void note_unread(struct memory_source *source, uint64_t address, uint64_t size)
{
    const struct source_region *region = memory_source_region(source, address);

    for (uint64_t page = address - address % source->page_size; region && page < MIN(address + size, region->end);
         page += source->page_size) {
        uint64_t index = (page - region->start) / source->page_size;
        uint8_t *stretch = region->states.stretches[index / PAGES_PER_STRETCH];

        if (stretch && stretch[index % PAGES_PER_STRETCH] & PAGE_SWAPPED)
            continue;
        if (stretch)
            stretch[index % PAGES_PER_STRETCH] |= PAGE_SWAPPED;
        source->unread_bytes += source->page_size;
    }
}

static uint64_t probe(struct memory_source *source, uint64_t address, uint64_t size, uint8_t *state)
{
    *state = 0;
    if (has_failed(source))
        return size;
    size = source->state->kind->probe(source, address, size, state);
    if (*state & PAGE_SWAPPED && source->state->process)
        note_unread(source, address, size);
    return size;
}

/* The first is the one that is named, unless Python's library follows, without which little can be told. */
static void note_missing_file(struct memory_source *source, struct module_file *file)
{
    file->was_missed = true;
    source->missing_file_count++;
    if (source->missing_file && !strstr(file->header.path, "/libpython"))
        return;
    free(source->missing_file);
    source->missing_file = text_copy(file->header.path);
}

static enum page_content fetch_absent(struct memory_source *source, const struct process_mapping *mapping,
                                      struct module_file *file, uint64_t address, void *bytes, size_t size)
{
    if (mapping_is_anonymous(mapping) || mapping->shared)
        return CONTENT_UNTOUCHED;
    if (!file || file->header.inode != mapping->inode || has_failed(source))
        return CONTENT_MISSING;
    if (module_file_read(source, file, mapping->offset + (address - mapping->start), bytes, size))
        return CONTENT_OF_FILE;
    /* Until its header has been read, the file may be no module at all. */
    if (!file->was_missed && address != file->header.start)
        note_missing_file(source, file);
    return CONTENT_MISSING;
}

size_t source_fetch(struct memory_source *source, const struct process_mapping *mapping, struct module_file *file,
                    uint64_t address, void *bytes, size_t size, enum page_content *content)
{
    uint8_t state;

    size = (size_t)probe(source, address, size, &state);
    if (state & PAGE_RESIDENT)
        *content = content_of_resident(mapping, state);
    else
        *content = state ? CONTENT_MISSING : fetch_absent(source, mapping, file, address, bytes, size);
    if (state & PAGE_RESIDENT && *content != CONTENT_UNTOUCHED) {
        size_t copied = source->state->kind->copy(source, address, bytes, size);

        if (copied)
            return copied;
        size = (size_t)MIN(size, source->page_size - address % source->page_size);
        *content = CONTENT_MISSING;
    }
    if (*content != CONTENT_OF_FILE)
        memset(bytes, 0, size);
    return size;
}

/* A table with a few pages missing is still of use. One that is said to be huge and has nothing in it is not. */
static size_t read_mappings(void *context, uint64_t address, void *bytes, size_t size)
{
    enum { MOST_EMPTY_BYTES = 1 << 22 };
    const struct mapping_reader *reader = context;
    size_t done = 0;

    for (size_t empty = 0; done < size && empty < MOST_EMPTY_BYTES;) {
        uint64_t next = address + done;
        const struct process_mapping *mapping = process_maps_find(&reader->source->state->maps, next);
        enum page_content content;

        if (!mapping || mapping_is_device(mapping))
            break;
        size_t length = (size_t)MIN(MIN(size - done, SOURCE_RUN_SIZE), mapping->end - next);
        length = source_fetch(reader->source, mapping, reader->file, next, (char *)bytes + done, length, &content);
        done += length;
        if (content == CONTENT_UNTOUCHED || content == CONTENT_MISSING)
            empty += length;
    }
    return done;
}

struct byte_reader mapping_reader_bytes(struct mapping_reader *reader)
{
    return (struct byte_reader){read_mappings, reader};
}

/* Returns the slot of the line with `address`, or -1 if that is in no region. */
static NOINLINE int fill_cache(struct memory_source *source, uint64_t address)
{
    struct source_state *state = source->state;
    const struct source_region *region = memory_source_region(source, address);

    if (!region)
        return -1;
    const struct process_mapping *mapping = process_maps_find(&state->maps, address);
    struct module_file *file = region->kind == REGION_MODULE ? state->files.list.items[region->module] : NULL;
    struct cache_batch batch = page_cache_plan(&state->cache, address, region->start, region->end);
    for (uint64_t next = batch.start; next < batch.end;) {
        uint8_t *bytes = batch.bytes + (next - batch.start);
        enum page_content content;
        size_t size = source_fetch(source, mapping, file, next, bytes, batch.end - next, &content);
        size_t whole = roundup(size, CACHE_LINE_SIZE);

        memset(bytes + size, 0, whole - size);
        page_cache_add(&state->cache, &batch, next, next + whole, content == CONTENT_WRITTEN);
        next += whole;
    }
    return page_cache_find(&state->cache, address);
}

static inline int find_slot(struct memory_source *source, uint64_t address)
{
    if (UNLIKELY(has_failed(source)))
        return -1;
    int slot = page_cache_find(&source->state->cache, address);
    return LIKELY(slot >= 0) ? slot : fill_cache(source, address);
}

static inline const uint8_t *cached_bytes(const struct memory_source *source, int slot, uint64_t address)
{
    return source->state->cache.lines[slot] + address % CACHE_LINE_SIZE;
}

static inline size_t rest_of_line(uint64_t address)
{
    return CACHE_LINE_SIZE - address % CACHE_LINE_SIZE;
}

/* The compiler knows that a copy within a line is short, and would use an instruction that is slow to start. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    __asm__("" : "+r"(size));
    memcpy(to, from, size);
}

bool memory_source_read(struct memory_source *source, uint64_t address, void *bytes, size_t size)
{
    bool is_whole = true;

    for (uint8_t *next = bytes; size;) {
        size_t length = MIN(size, rest_of_line(address));
        int slot = find_slot(source, address);

        if (LIKELY(slot >= 0)) {
            copy_bytes(next, cached_bytes(source, slot, address), length);
        } else {
            memset(next, 0, length);
            is_whole = false;
        }
        address += length;
        next += length;
        size -= length;
    }
    return is_whole;
}

uint64_t memory_source_word(struct memory_source *source, uint64_t address)
{
    uint64_t word = 0;

    if (UNLIKELY(rest_of_line(address) < sizeof word)) {
        memory_source_read(source, address, &word, sizeof word);
        return word;
    }
    int slot = find_slot(source, address);
    if (LIKELY(slot >= 0))
        memcpy(&word, cached_bytes(source, slot, address), sizeof word);
    return word;
}

bool memory_source_text(struct memory_source *source, uint64_t address, char *text, size_t size)
{
    size_t done = 0;

    while (done < size) {
        size_t length = MIN(size - done, rest_of_line(address + done));
        int slot = find_slot(source, address + done);

        if (slot < 0)
            break;
        if (memccpy(text + done, cached_bytes(source, slot, address + done), '\0', length))
            return true;
        done += length;
    }
    if (size)
        text[MIN(done, size - 1)] = '\0';
    return false;
}

/* Copies the written lines from `address` on into the run's buffer. Returns how many bytes that is. */
static size_t gather_from_cache(struct memory_source *source, uint64_t address, size_t size)
{
    size_t done = 0;

    while (done < size) {
        size_t length = MIN(size - done, rest_of_line(address + done));
        int slot = find_slot(source, address + done);

        if (slot < 0 || !source->state->cache.slots[slot].is_written)
            break;
        copy_bytes((uint8_t *)source->state->run + done, cached_bytes(source, slot, address + done), length);
        done += length;
    }
    return done;
}

/* Returns an address below which the region has nothing written. Only in a large region is a stretch that had no page
 * in use taken to have none now, since a reservation of terabytes would take seconds to probe. */
static uint64_t skip_unused_stretches(const struct memory_source *source, const struct source_region *region,
                                      uint64_t address, uint64_t end)
{
    enum { MOST_PROBED_STRETCHES = 4 };
    uint64_t stretch_size = PAGES_PER_STRETCH * source->page_size;

    if (region->states.count <= MOST_PROBED_STRETCHES)
        return address;
    while (address < end && !region->states.stretches[(address - region->start) / stretch_size])
        address += stretch_size - (address - region->start) % stretch_size;
    return address;
}

/* Moves `*address` on to the first written page below `end`, which is in the region, and copies from there into the
 * run's buffer. Returns how many bytes that is, or 0 with the address at or past `end`. */
static size_t gather_directly(struct memory_source *source, const struct source_region *region, uint64_t *address,
                              uint64_t end)
{
    const struct process_mapping *mapping = process_maps_find(&source->state->maps, *address);
    uint64_t probed = SOURCE_RUN_SIZE;

    for (;; probed = MIN(2 * probed, PAGES_PER_STRETCH * source->page_size)) {
        uint8_t state;

        *address = skip_unused_stretches(source, region, *address, end);
        if (*address >= end)
            return 0;
        uint64_t size = probe(source, *address, MIN(probed, end - *address), &state);
        if (state & PAGE_RESIDENT && content_of_resident(mapping, state) == CONTENT_WRITTEN) {
            size = source->state->kind->copy(source, *address, source->state->run, MIN(size, SOURCE_RUN_SIZE));
            if (size >= WORD)
                return (size_t)size;
            size = source->page_size - *address % source->page_size;
        }
        *address += size;
    }
}

bool memory_source_next_run(struct memory_source *source, struct word_run *run, uint64_t end)
{
    uint64_t address = run->address + run->count * WORD;
    size_t size = 0;

    end -= end % WORD;
    if (address >= end)
        return false;
    address = roundup(address, WORD);
    while (address < end && !has_failed(source)) {
        if (end - address < SHORTEST_DIRECT_RUN) {
            size = gather_from_cache(source, address, end - address);
            if (!size)
                address += MIN(rest_of_line(address), end - address);
        } else {
            const struct source_region *region = regions_seek(source, address);

            if (!region)
                return false;
            address = MAX(address, region->start);
            size = gather_directly(source, region, &address, MIN(end, region->end));
            address = MIN(address, region->end);
        }
        if (size) {
            *run = (struct word_run){address, source->state->run, size / WORD};
            return true;
        }
    }
    return false;
}

uint64_t memory_source_limit_cache(struct memory_source *source, uint64_t most_bytes)
{
    uint64_t slots = MIN(MAX(most_bytes / CACHE_LINE_SIZE, CACHE_FEWEST_SLOTS), CACHE_SLOTS);

    source->state->cache.unused_slots = (size_t)(CACHE_SLOTS - slots);
    return slots * CACHE_LINE_SIZE;
}

void memory_source_forget(struct memory_source *source)
{
    page_cache_clear(&source->state->cache);
}
