#include "scan/address_space.h"

#include <errno.h>
#include <fcntl.h>

#include "base/search.h"
#include "base/sort.h"
#include "process/proc.h"
#include "process/spare_descriptors.h"
#include "scan/glibc_heap.h"
#include "scan/mapping_kinds.h"
#include "wire/records.h"

/* Splits the kernel's mappings into areas. A claim is a range whose purpose the target or a source has given. */
struct splitter {
    struct address_space *space;
    const struct process_maps *earlier;
    uint8_t malloc_heap;
    VECTOR(struct memory_area) claims; /* sorted by their starts */
    size_t next_claim;
};

static struct memory_area *add_claim(struct splitter *splitter, uint64_t start, uint64_t end, enum area_kind kind)
{
    uint64_t mask = splitter->space->page_size - 1;
    struct memory_area *claim = VECTOR_ADD(&splitter->claims);

    *claim = (struct memory_area){.start = start & ~mask, .end = (end + mask) & ~mask, .kind = kind, .heap = HEAP_NONE};
    return claim;
}

static void claim_heap(struct splitter *splitter, const struct block_source *source, uint8_t heap)
{
    if (source->traits.is_program_malloc)
        splitter->malloc_heap = heap;
    VECTOR_EACH (range, &source->ranges) {
        struct memory_area *claim = add_claim(splitter, range->start, range->end, AREA_ALLOCATOR);

        claim->heap = heap;
        if (source->traits.holds_ranges) {
            claim->kind = range->pool == HEAP_NONE ? AREA_MAPPED : AREA_POOL;
            claim->heap = range->pool;
            claim->range = range;
        }
    }
}

/* If we may not read the process, the largest part of the tracer's memory is still known by its name, in add_area. */
static void gather_claims(struct splitter *splitter, const struct scan_target *target,
                          const struct block_sources *sources)
{
    AUTO_FREE struct wire_range *own = memory_allocate(WIRE_OWN_RANGES, sizeof *own);

    if (pread(splitter->space->memory, own, WIRE_OWN_RANGES * sizeof *own, (off_t)target->tracer_ranges) > 0)
        for (const struct wire_range *range = own; range < own + WIRE_OWN_RANGES; range++)
            if (range->size)
                add_claim(splitter, range->start, range->start + range->size, AREA_TRACER);
    VECTOR_EACH (module, &target->modules)
        add_claim(splitter, module->start, module->end, module->is_tracer ? AREA_TRACER : AREA_MODULE)->module = module;
    for (size_t heap = 0; heap < sources->heaps.count; heap++)
        claim_heap(splitter, &sources->heaps.items[heap], (uint8_t)heap);
    VECTOR_SORT_BY(&splitter->claims, start, SORT_ASCENDING);
}

/* An area that is not the tracer's, a heap's or a module's may turn out to be shared memory or a file. */
static enum area_kind refine_kind(const struct process_mapping *mapping, const struct memory_area *area)
{
    if (area->kind == AREA_TRACER || mapping_is_tracers(mapping))
        return AREA_TRACER;
    if (area_is_of_heap(area) || area->kind == AREA_MODULE)
        return area->kind;
    if (mapping->shared && mapping_is_plain_memory(mapping))
        return AREA_SHARED;
    return mapping_is_anonymous(mapping) ? area->kind : AREA_FILE;
}

/* Reading a device may do harm, and code holds no pointers. */
static bool may_have_data(const struct process_mapping *mapping, enum area_kind kind)
{
    if (mapping_is_device(mapping))
        return false;
    if (mapping->protection & PROT_WRITE)
        return true;
    if (kind == AREA_MODULE || kind == AREA_FILE)
        return mapping->protection == PROT_READ && !mapping->shared;
    return mapping->protection || (kind != AREA_STACK && kind != AREA_TRACER);
}

static void add_area(struct address_space *space, const struct process_mapping *mapping, struct memory_area area)
{
    area.kind = refine_kind(mapping, &area);
    area.mapping_start = mapping->start;
    area.inode = mapping->inode;
    area.is_brk_heap = mapping_is_brk_heap(mapping);
    area.is_hugetlb = mapping_is_hugetlb(mapping);
    area.is_shared = mapping->shared;
    if (may_have_data(mapping, area.kind)) {
        bool is_private_and_writable = !mapping->shared && mapping->protection & PROT_WRITE;

        if (mapping->protection && (area.kind != AREA_FILE || is_private_and_writable))
            area.states = page_reader_read(&space->pages, mapping->start, area.start, area.end);
        else
            area.has_deferred_states = true;
    }
    *VECTOR_ADD(&space->areas) = area;
}

/* Returns the first area of a range that has no claim. A stack in [heap] is the program's own memory. */
static struct memory_area classify_unclaimed(const struct splitter *splitter, const struct process_mapping *mapping,
                                             uint64_t start, uint64_t end)
{
    const struct address_space *space = splitter->space;
    bool is_brk_heap = mapping_is_brk_heap(mapping);
    const struct process_mapping *earlier = process_maps_seek(splitter->earlier, start);
    const struct thread_stack *stack =
        is_brk_heap ? NULL : thread_stacks_seek(&space->stacks, start + space->page_size - 1);
    struct memory_area area = {start, end, is_brk_heap ? AREA_ALLOCATOR : AREA_UNKNOWN, .heap = splitter->malloc_heap};
    struct glibc_heap heap;

    if (stack && stack->start <= start) {
        area.kind = AREA_STACK;
        area.end = MIN(end, stack->end - stack->end % space->page_size);
        return area;
    }
    if (stack)
        area.end = MIN(area.end, roundup(stack->start, space->page_size));
    if (earlier && earlier->start <= start) {
        area.kind = AREA_EARLIER;
        area.end = MIN(area.end, earlier->end);
    } else if (earlier) {
        area.end = MIN(area.end, earlier->start);
    }
    /* The portable tracer does not see what libc maps for itself, but an arena's heaps are known by their headers. */
    if (area.kind == AREA_UNKNOWN && !mapping->inode && mapping->protection & PROT_WRITE &&
        glibc_heap_read(&heap, space->memory, start)) {
        area.kind = AREA_ALLOCATOR;
        area.end = start + MIN(heap.accessible_size, area.end - start);
    }
    return area;
}

static void split_mapping(struct splitter *splitter, const struct process_mapping *mapping)
{
    const struct memory_area *claims = splitter->claims.items;

    for (uint64_t start = mapping->start; start < mapping->end;) {
        while (splitter->next_claim < splitter->claims.count && claims[splitter->next_claim].end <= start)
            splitter->next_claim++;
        struct memory_area area = {.start = UINT64_MAX};
        if (splitter->next_claim < splitter->claims.count)
            area = claims[splitter->next_claim];
        if (area.start > start)
            area = classify_unclaimed(splitter, mapping, start, MIN(area.start, mapping->end));
        area.start = start;
        area.end = MIN(area.end, mapping->end);
        add_area(splitter->space, mapping, area);
        start = area.end;
    }
}

int32_t address_space_read_maps(int32_t pid, struct process_maps *maps)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    if (process_maps_read(maps, pid))
        return pid;
    proc_list_threads(pid, &threads);
    VECTOR_EACH (tid, &threads)
        if (*tid != pid && process_maps_read(maps, *tid))
            return *tid;
    return 0;
}

static bool open_process(struct address_space *space, const struct scan_target *target, struct process_maps *maps,
                         struct error *error)
{
    bool lacks_pagemap = false;

    errno = 0;
    if (credentials_assume(target->user))
        space->living_tid = address_space_read_maps(target->pid, maps);
    if (space->living_tid) {
        space->pages = (struct page_reader){proc_open(space->living_tid, O_RDONLY, "pagemap"), space->living_tid,
                                            .page_size = space->page_size};
        lacks_pagemap = space->pages.pagemap < 0 && errno == ENOENT;
        space->memory = proc_open(space->living_tid, O_RDONLY, "mem");
    }
    space->memory_errno = errno;
    /* If both files are missing, it is because the process is gone. */
    if (space->memory < 0 && space->memory_errno == ENOENT)
        lacks_pagemap = false;
    if (lacks_pagemap)
        page_reader_read_smaps(&space->pages);
    credentials_drop();
    if (space->memory < 0 && (space->memory_errno == EMFILE || space->memory_errno == ENFILE))
        return error_set(error, SPARE_DESCRIPTORS_ADVICE);
    if (space->pages.pagemap < 0 && !lacks_pagemap)
        return error_set(error, "it has ended, or has made itself unreadable by changing its user or through prctl");
    return true;
}

bool address_space_read(struct address_space *space, const struct scan_target *target,
                        const struct block_sources *sources, struct error *error)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    struct splitter splitter = {.space = space, .earlier = &target->earlier, .malloc_heap = HEAP_NONE};

    *space = (struct address_space){.page_size = (uint64_t)getpagesize(), .memory = -1, .pages.pagemap = -1};
    if (!open_process(space, target, &maps, error))
        return false;
    if (space->memory >= 0)
        thread_stacks_read(&space->stacks, &maps, byte_reader_of_descriptor(space->memory));
    else
        thread_stacks_guess(&space->stacks, &maps);
    if (space->living_tid != target->pid)
        thread_stacks_end_main(&space->stacks, space->living_tid);
    gather_claims(&splitter, target, sources);
    VECTOR_EACH (mapping, &maps.mappings)
        split_mapping(&splitter, mapping);
    VECTOR_FREE(&splitter.claims);
    return true;
}

void address_space_read_deferred_states(struct address_space *space)
{
    VECTOR_EACH (area, &space->areas) {
        if (!area->has_deferred_states)
            continue;
        area->states = page_reader_read(&space->pages, area->mapping_start, area->start, area->end);
        area->has_deferred_states = false;
        if (area->kind == AREA_FILE && area->is_shared)
            area->kind = AREA_SHARED;
    }
}

void address_space_deinit(struct address_space *space)
{
    VECTOR_EACH (area, &space->areas)
        page_states_deinit(&area->states);
    VECTOR_FREE(&space->areas);
    VECTOR_FREE(&space->stacks.list);
    if (space->page_size) {
        cleanup_close(&space->memory);
        page_reader_deinit(&space->pages);
    }
    *space = (struct address_space){0};
}

const struct memory_area *address_space_seek(const struct address_space *space, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, space->areas.count, space->areas.items[index].end <= address);

    return below < space->areas.count ? &space->areas.items[below] : NULL;
}

uint64_t address_space_count(const struct address_space *space, uint64_t start, uint64_t end, unsigned mask,
                             unsigned wanted)
{
    const struct memory_area *area = address_space_seek(space, start);
    uint64_t page_size = space->page_size;
    uint64_t bytes = 0;

    for (; area && area < space->areas.items + space->areas.count && area->start < end; area++) {
        uint64_t from = MAX(start, area->start) - area->start;
        uint64_t to = MIN(end, area->end) - area->start;

        if (!area->states.count || from >= to)
            continue;
        uint64_t first = from / page_size;
        uint64_t last = (to - 1) / page_size;

        bytes += page_states_count(&area->states, first, last + 1, mask, wanted) * page_size;
        /* The range may cover only a part of its first and its last page. */
        if ((page_states_get(&area->states, first) & mask) == wanted)
            bytes -= from % page_size;
        if ((page_states_get(&area->states, last) & mask) == wanted)
            bytes -= (last + 1) * page_size - to;
    }
    return bytes;
}
