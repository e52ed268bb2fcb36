#include "daemon/inspect/areas.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/text.h"
#include "daemon/inspect/glibc_heap.h"
#include "process/proc.h"
#include "process/spare_descriptors.h"

struct cutting {
    struct areas *areas;
    const struct inspected *inspected;
    const struct process_maps *earlier;
    VECTOR(struct area) claims; /* what the recording knows to be there */
    size_t next_claim;
};

static void claim(struct cutting *cutting, uint64_t start, uint64_t end, enum area_kind kind, uint32_t counter_set)
{
    uint64_t mask = cutting->areas->page_size - 1;

    *VECTOR_ADD(&cutting->claims) =
        (struct area){.start = start & ~mask, .end = (end + mask) & ~mask, .kind = kind, .counter_set = counter_set};
}

static void claim_mapping(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first)
{
    struct cutting *cutting = context;
    enum area_kind kind = AREA_ALLOCATOR;

    (void)is_first;
    if (block->counter_set < BACKING_COUNTER_SET)
        kind =
            accounts_counter_set(cutting->inspected->accounts, block->counter_set)->key.pool ? AREA_POOL : AREA_MAPPED;
    claim(cutting, start, end, kind, block->counter_set);
}

static int compare_areas(const void *left, const void *right)
{
    uint64_t one = ((const struct area *)left)->start;
    uint64_t other = ((const struct area *)right)->start;

    return (one > other) - (one < other);
}

/* Without leave to read the process, the largest part of the tracer's memory is still known by its name. */
static void gather_claims(struct cutting *cutting)
{
    const struct inspected *inspected = cutting->inspected;
    AUTO_FREE struct wire_range *own = memory_allocate(WIRE_OWN_RANGES, sizeof *own);

    if (pread(cutting->areas->memory, own, WIRE_OWN_RANGES * sizeof *own, (off_t)inspected->process->tracer_memory) > 0)
        for (const struct wire_range *range = own; range < own + WIRE_OWN_RANGES; range++)
            if (range->size)
                claim(cutting, range->start, range->start + range->size, AREA_TRACER, BACKING_COUNTER_SET);
    VECTOR_EACH (module, &inspected->process->modules.loaded)
        claim(cutting, module->row.start, module->row.end,
              module->row.start == inspected->process->modules.tracer.start ? AREA_TRACER : AREA_MODULE,
              BACKING_COUNTER_SET);
    mappings_visit(&inspected->accounts->mappings, claim_mapping, cutting);
    if (cutting->claims.count)
        qsort(cutting->claims.items, cutting->claims.count, sizeof(struct area), compare_areas);
}

static bool starts_with_any(const char *path, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(path, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool is_hugetlb(const struct process_mapping *mapping)
{
    return starts_with_any(mapping->path, (const char *const[]){"/anon_hugepage", "/dev/hugepages", NULL});
}

/* The kernel shows a file behind these, but they are plain memory. A SysV segment has its id for an inode, which may be
 * 0.
 */
static bool is_plain_memory(const struct process_mapping *mapping)
{
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem", NULL};

    return starts_with_any(mapping->path, prefixes) || is_hugetlb(mapping);
}

/* For an area that is not the tracer's, an allocator's, a pool's or a module's. */
static enum area_kind refine_kind(const struct process_mapping *mapping, enum area_kind kind)
{
    if (mapping->shared && is_plain_memory(mapping))
        return AREA_SHARED;
    bool is_anonymous =
        !mapping->inode || starts_with_any(mapping->path, (const char *const[]){"/dev/zero", "/anon_hugepage", NULL});
    return is_anonymous ? kind : AREA_FILE;
}

/* Reading a device may do harm, and code holds no pointers. */
static bool may_have_data(const struct process_mapping *mapping, enum area_kind kind)
{
    if (starts_with_any(mapping->path, (const char *const[]){"[v", "/sys/", "/proc/", NULL}) ||
        (text_starts_with(mapping->path, "/dev/") && !is_plain_memory(mapping)))
        return false;
    if (mapping->protection & PROT_WRITE)
        return true;
    if (kind == AREA_MODULE || kind == AREA_FILE)
        return mapping->protection == PROT_READ && !mapping->shared;
    return mapping->protection || (kind != AREA_STACK && kind != AREA_TRACER);
}

static void add_area(struct cutting *cutting, const struct process_mapping *mapping, struct area area)
{
    if (area.kind >= AREA_MAPPED && area.kind != AREA_MODULE)
        area.kind = refine_kind(mapping, area.kind);
    if (strcmp(mapping->path, "/memfd:memtrack") == 0)
        area.kind = AREA_TRACER;
    area.mapping_start = mapping->start;
    area.inode = mapping->inode;
    area.is_break = strcmp(mapping->path, "[heap]") == 0;
    area.is_hugetlb = is_hugetlb(mapping);
    area.is_shared = mapping->shared;
    if (may_have_data(mapping, area.kind)) {
        bool is_private_and_writable = !mapping->shared && mapping->protection & PROT_WRITE;

        if (mapping->protection && (area.kind != AREA_FILE || is_private_and_writable))
            area.states = page_reader_read(&cutting->areas->pages, mapping->start, area.start, area.end);
        else
            area.is_unlikely_root = true;
    }
    *VECTOR_ADD(&cutting->areas->list) = area;
}

/* The portable tracer does not see what libc maps for itself, but an arena's heaps are known by their headers. */
static void recognise_heap(const struct areas *areas, const struct process_mapping *mapping, struct area *area)
{
    struct glibc_heap heap;

    if (mapping->inode || !(mapping->protection & PROT_WRITE) || !glibc_heap_read(&heap, areas->memory, area->start))
        return;
    area->kind = AREA_ALLOCATOR;
    area->end = area->start + MIN(heap.accessible_size, area->end - area->start);
}

/* Returns where it ends, which may be before `end`. A stack in [heap] is the program's own memory. */
static uint64_t add_unclaimed(struct cutting *cutting, const struct process_mapping *mapping, uint64_t start,
                              uint64_t end)
{
    uint64_t page_size = cutting->areas->page_size;
    bool is_break = strcmp(mapping->path, "[heap]") == 0;
    const struct process_mapping *earlier = process_maps_seek(cutting->earlier, start);
    const struct thread_stack *stack =
        is_break ? NULL : thread_stacks_seek(&cutting->areas->stacks, start + page_size - 1);
    struct area area = {.start = start,
                        .end = end,
                        .kind = is_break ? AREA_ALLOCATOR : AREA_UNKNOWN,
                        .counter_set = BACKING_COUNTER_SET};

    if (stack && stack->start <= start) {
        area.kind = AREA_STACK;
        area.end = MIN(end, stack->end - stack->end % page_size);
    } else {
        if (stack)
            area.end = MIN(area.end, roundup(stack->start, page_size));
        if (earlier && earlier->start <= start) {
            area.kind = AREA_EARLIER;
            area.end = MIN(area.end, earlier->end);
        } else if (earlier) {
            area.end = MIN(area.end, earlier->start);
        }
    }
    if (area.kind == AREA_UNKNOWN)
        recognise_heap(cutting->areas, mapping, &area);
    add_area(cutting, mapping, area);
    return area.end;
}

static void cut_mapping(struct cutting *cutting, const struct process_mapping *mapping)
{
    for (uint64_t start = mapping->start; start < mapping->end;) {
        while (cutting->next_claim < cutting->claims.count && cutting->claims.items[cutting->next_claim].end <= start)
            cutting->next_claim++;
        const struct area *next =
            cutting->next_claim < cutting->claims.count ? &cutting->claims.items[cutting->next_claim] : NULL;
        if (next && next->start <= start) {
            add_area(cutting, mapping,
                     (struct area){.start = start,
                                   .end = MIN(next->end, mapping->end),
                                   .kind = next->kind,
                                   .counter_set = next->counter_set});
            start = next->end;
        } else {
            start = add_unclaimed(cutting, mapping, start, next ? MIN(next->start, mapping->end) : mapping->end);
        }
    }
}

static int open_in_proc(int32_t tid, const char *name)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", tid, name);

    return open(path, O_RDONLY | O_CLOEXEC);
}

/* The main thread may have ended before the others, and its files in /proc are then empty. */
static int32_t find_view(int32_t pid, struct process_maps *maps)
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

bool areas_read(struct areas *areas, const struct inspected *inspected, const struct process_maps *earlier,
                struct error *error)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    struct cutting cutting = {.areas = areas, .inspected = inspected, .earlier = earlier};
    bool lacks_pagemap = false;

    errno = 0;
    *areas = (struct areas){.page_size = (uint64_t)getpagesize(), .memory = -1, .pages.pagemap = -1};
    if (credentials_assume(inspected->process->user) && (areas->view = find_view(inspected->process->row.pid, &maps))) {
        areas->pages.pagemap = open_in_proc(areas->view, "pagemap");
        lacks_pagemap = areas->pages.pagemap < 0 && errno == ENOENT;
        areas->memory = open_in_proc(areas->view, "mem");
        areas->denial = errno;
    }
    int failure = errno;
    /* Both files are missing once the process is gone. */
    lacks_pagemap &= areas->memory >= 0 || failure != ENOENT;
    if (lacks_pagemap)
        smaps_read_once(&areas->pages.smaps, areas->view);
    credentials_drop();
    if (areas->memory < 0 && (failure == EMFILE || failure == ENFILE))
        return error_set(error, SPARE_DESCRIPTORS_ADVICE);
    if (areas->pages.pagemap < 0 && !lacks_pagemap)
        return error_set(error, "it has ended, or has made itself unreadable by changing its user or through prctl");
    areas->pages.view = areas->view;
    areas->pages.page_size = areas->page_size;
    thread_stacks_read(&areas->stacks, &maps, areas->memory);
    if (areas->view != inspected->process->row.pid)
        thread_stacks_end_main(&areas->stacks, areas->view);
    gather_claims(&cutting);
    VECTOR_EACH (mapping, &maps.mappings)
        cut_mapping(&cutting, mapping);
    VECTOR_FREE(&cutting.claims);
    return true;
}

void areas_read_unlikely_roots(struct areas *areas)
{
    VECTOR_EACH (area, &areas->list) {
        if (!area->is_unlikely_root)
            continue;
        area->states = page_reader_read(&areas->pages, area->mapping_start, area->start, area->end);
        area->is_unlikely_root = false;
        if (area->kind == AREA_FILE && area->is_shared)
            area->kind = AREA_SHARED;
    }
}

void areas_deinit(struct areas *areas)
{
    VECTOR_EACH (area, &areas->list)
        page_states_deinit(&area->states);
    VECTOR_FREE(&areas->list);
    thread_stacks_deinit(&areas->stacks);
    if (areas->page_size) {
        cleanup_close(&areas->memory);
        page_reader_deinit(&areas->pages);
    }
    *areas = (struct areas){0};
}

const struct area *areas_seek(const struct areas *areas, uint64_t address)
{
    size_t low = 0;

    for (size_t high = areas->list.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (areas->list.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return areas->list.items + low;
}

uint64_t areas_count(const struct areas *areas, uint64_t start, uint64_t end, unsigned mask, unsigned wanted)
{
    const struct area *last = areas->list.items + areas->list.count;
    uint64_t page_size = areas->page_size;
    uint64_t bytes = 0;

    for (const struct area *area = areas_seek(areas, start); area < last && area->start < end; area++) {
        uint64_t from = MAX(start, area->start) - area->start;
        uint64_t to = MIN(end, area->end) - area->start;

        if (!area->states.count || from >= to)
            continue;
        uint64_t first = from / page_size;
        uint64_t final = (to - 1) / page_size;

        bytes += page_states_count(&area->states, first, final + 1, mask, wanted) * page_size;
        bytes -= (page_states_get(&area->states, first) & mask) == wanted ? from % page_size : 0;
        bytes -= (page_states_get(&area->states, final) & mask) == wanted ? page_size - 1 - (to - 1) % page_size : 0;
    }
    return bytes;
}
