#include "daemon/inspect/residency.h"

#include <sys/param.h>

#include "base/constants.h"
#include "daemon/inspect/glibc_heap.h"
#include "daemon/inspect/object_types.h"
#include "daemon/inspect/pins.h"
#include "daemon/inspect/resident_heaps.h"
#include "daemon/inspect/resident_segments.h"
#include "process/proc.h"
#include "store/inspections.h"

enum {
    SMALLEST_ARENA = 1 << 20,
    MAX_RANGES = 8,
    SMALLEST_RANGE = 1 << 18,
    LEAST_PINNED = 1 << 22,
    ALWAYS_PINNED = 1 << 25, /* so much is enough, whatever its share */
    PIN_SHARE = 5,
};

struct totals {
    uint64_t anonymous;
    uint64_t shared;
};

static uint64_t read_size(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, 10) * KIB : 0;
}

static struct totals add_up_mappings(const struct smaps *smaps, struct memory_row *sample)
{
    struct totals totals = {0};

    VECTOR_EACH (usage, &smaps->mappings) {
        sample->rss += usage->rss;
        sample->pss += usage->pss;
        totals.anonymous += usage->is_shared ? 0 : usage->anonymous;
    }
    return totals;
}

/* A system without pagemap may have neither smaps_rollup nor the parts of RSS in its status. */
static struct totals read_totals(const struct areas *areas, struct memory_row *sample)
{
    AUTO_FREE char *rollup = areas_are_estimated(areas) ? NULL : proc_read(areas->view, "smaps_rollup", NULL);
    AUTO_FREE char *status = proc_read(areas->view, "status", NULL);
    struct totals totals = {0};

    if (rollup) {
        sample->rss = read_size(rollup, "\nRss:");
        sample->pss = read_size(rollup, "\nPss:");
        totals.anonymous = read_size(rollup, "\nAnonymous:");
    } else if (areas->pages.smaps.mappings.count) {
        totals = add_up_mappings(&areas->pages.smaps, sample);
    } else {
        sample->rss = read_size(status, "\nVmRSS:");
        sample->pss = sample->rss;
        totals.anonymous = status && strstr(status, "\nRssAnon:") ? read_size(status, "\nRssAnon:") : sample->rss;
    }
    totals.shared = read_size(status, "\nRssShmem:");
    if (status && !strstr(status, "\nRssShmem:"))
        VECTOR_EACH (area, &areas->list)
            if (area->is_shared && area->kind != AREA_FILE)
                totals.shared += areas_count(areas, area->start, area->end, PAGE_RESIDENT, PAGE_RESIDENT);
    return totals;
}

/* Moves up to `bytes` out of a part, and returns how many it could. */
static uint64_t take(uint64_t *part, uint64_t bytes)
{
    bytes = MIN(bytes, *part);
    *part -= bytes;
    return bytes;
}

/* An arena that is all but empty is no reason to have fewer. Heaps that were there before an attach or a fork may lie
 * anywhere in an area. */
static uint64_t count_arenas(const struct areas *areas, const struct area *area, uint64_t resident)
{
    uint64_t count = 0;

    if (resident < SMALLEST_ARENA ||
        (area->kind != AREA_ALLOCATOR && area->kind != AREA_EARLIER && area->kind != AREA_UNKNOWN))
        return 0;
    if (areas->memory < 0)
        return area->start % GLIBC_HEAP_USUAL_ALIGNMENT == 0 && area->counter_set == BACKING_COUNTER_SET + HEAP_MALLOC;
    for (uint64_t start = roundup(area->start, GLIBC_HEAP_LEAST_ALIGNMENT); start < area->end;
         start += GLIBC_HEAP_LEAST_ALIGNMENT) {
        /* Reading a page that is not in use would map it. */
        if (!page_states_get(&area->states, (start - area->start) / areas->page_size))
            continue;
        struct glibc_heap heap;
        if (glibc_heap_read(&heap, areas->memory, start) && heap.is_first)
            count += areas_count_resident(areas, start, start + heap.size) >= SMALLEST_ARENA;
    }
    return count;
}

/* What the pages say beyond the parts. */
struct remarks {
    uint64_t tracers_shared;
    uint64_t doubtful[MEMORY_PARTS]; /* either shared with a relative, or the kernel's page of zeros */
};

static struct remarks add_areas(struct memory_row *sample, const struct areas *areas, bool is_forked)
{
    static const enum memory_part parts[] = {
        [AREA_TRACER] = PART_MEMTRACK, [AREA_ALLOCATOR] = PART_ALLOCATOR_FREE,
        [AREA_POOL] = PART_POOL_FREE,  [AREA_MAPPED] = PART_MMAP,
        [AREA_MODULE] = PART_DATA,     [AREA_FILE] = PART_MMAP,
        [AREA_SHARED] = PART_MMAP,     [AREA_STACK] = PART_STACKS,
        [AREA_EARLIER] = PART_EARLIER, [AREA_UNKNOWN] = PART_UNEXPLAINED,
    };
    enum { ANY = PAGE_RESIDENT | PAGE_OF_FILE | PAGE_EXCLUSIVE };
    struct remarks remarks = {0};

    VECTOR_EACH (area, &areas->list) {
        uint64_t resident = areas_count_resident(areas, area->start, area->end);
        uint64_t doubtful = resident ? areas_count(areas, area->start, area->end, ANY, PAGE_RESIDENT) : 0;

        sample->glibc_arenas += count_arenas(areas, area, resident);
        if (area->is_hugetlb)
            continue;
        if (is_forked && (area->kind == AREA_EARLIER || area->kind == AREA_MODULE))
            sample->parts[PART_COPY_ON_WRITE] += take(&resident, resident - doubtful);
        sample->parts[parts[area->kind]] += resident;
        /* An allocator writes to its free memory, or has had it written to. */
        remarks.doubtful[area->kind == AREA_ALLOCATOR ? PART_HEAP_LIVE : parts[area->kind]] += doubtful;
        sample->mmap_reserved += area->kind == AREA_MAPPED ? area->end - area->start : 0;
        if (area->kind == AREA_TRACER && area->is_shared)
            remarks.tracers_shared +=
                areas_count(areas, area->start, area->end, PAGE_RESIDENT | PAGE_OF_FILE, PAGE_RESIDENT | PAGE_OF_FILE);
    }
    return remarks;
}

/* The blocks lie in the allocator's memory, as far as that is known. */
static void add_blocks(struct memory_row *sample, const struct accounts *accounts, const struct heap_residence *heaps)
{
    static const enum memory_part homes[] = {PART_ALLOCATOR_FREE, PART_COPY_ON_WRITE, PART_EARLIER, PART_UNEXPLAINED};
    struct heap_residence allocators = {0};
    struct heap_residence pools = {0};
    uint64_t found = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        struct heap_residence *sum = accounts->states[heap].kind == WIRE_KIND_POOL ? &pools : &allocators;

        sum->own_blocks += heaps[heap].own_blocks;
        sum->pooled_blocks += heaps[heap].pooled_blocks;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(homes); index++)
        found += take(&sample->parts[homes[index]], allocators.own_blocks + allocators.pooled_blocks - found);
    sample->parts[PART_POOL_FREE] += take(&found, allocators.pooled_blocks);
    sample->parts[PART_HEAP_LIVE] = found + take(&sample->parts[PART_POOL_FREE], pools.own_blocks);
}

/* The kernel's totals have the last word. The process has moved on while it was looked at, and a page that was only
 * read looks resident but is not. */
static void reconcile(struct memory_row *sample, struct totals totals, const struct remarks *remarks)
{
    static const enum memory_part elastic[] = {PART_MMAP,    PART_ALLOCATOR_FREE, PART_POOL_FREE,     PART_HEAP_LIVE,
                                               PART_EARLIER, PART_UNEXPLAINED,    PART_COPY_ON_WRITE, PART_DATA,
                                               PART_STACKS,  PART_MEMTRACK};
    uint64_t rest = sample->rss;
    uint64_t anonymous = take(&rest, totals.anonymous);
    uint64_t counted = 0;

    for (size_t part = 0; part < MEMORY_PARTS; part++)
        counted += sample->parts[part];
    for (size_t index = 0; index < ARRAY_LENGTH(elastic) && counted > anonymous; index++)
        counted -= take(&sample->parts[elastic[index]], MIN(counted - anonymous, remarks->doubtful[elastic[index]]));
    for (size_t index = 0; index < ARRAY_LENGTH(elastic) && counted > anonymous; index++)
        counted -= take(&sample->parts[elastic[index]], counted - anonymous);
    sample->parts[PART_UNEXPLAINED] += anonymous - counted;
    sample->parts[PART_SHARED] = take(&rest, totals.shared);
    sample->parts[PART_MEMTRACK] += take(&sample->parts[PART_SHARED], remarks->tracers_shared);
    sample->parts[PART_FILE] = rest;
}

static int compare_ranges(const void *left, const void *right)
{
    uint64_t one = ((const struct unexplained_row *)left)->bytes;
    uint64_t other = ((const struct unexplained_row *)right)->bytes;

    return (one < other) - (one > other);
}

static void save_unexplained(struct inspected *inspected, const struct areas *areas, int64_t ms)
{
    VECTOR(struct unexplained_row) ranges = {0};

    VECTOR_EACH (area, &areas->list) {
        uint64_t bytes = area->kind == AREA_UNKNOWN ? areas_count_resident(areas, area->start, area->end) : 0;

        if (bytes >= SMALLEST_RANGE)
            *VECTOR_ADD(&ranges) = (struct unexplained_row){ms, area->start, area->end, bytes};
    }
    if (ranges.count)
        qsort(ranges.items, ranges.count, sizeof *ranges.items, compare_ranges);
    for (size_t index = 0; index < MIN(ranges.count, MAX_RANGES); index++)
        batch_put_unexplained(inspected->rows, inspected->process->row.id, &ranges.items[index]);
    VECTOR_FREE(&ranges);
}

/* libc allocates a table for each thread's TLS, in the call that creates it. On x86-64, the second word of the thread's
 * descriptor points just inside that. A stack that is used again keeps its first table. Returns 0 if there is none. */
static uint32_t find_creator(struct accounts *accounts, const struct areas *areas, const struct thread_stack *stack)
{
    enum { TABLE_HEADER = 2 * sizeof(uint64_t) };
    uint64_t table = 0;

    if (pread(areas->memory, &table, sizeof table, (off_t)(stack->descriptor + sizeof table)) != sizeof table)
        return 0;
    const struct live_block *block = live_set_slot(&accounts->states[HEAP_MALLOC].blocks, table - TABLE_HEADER);
    return block->address ? accounts_counter_set(accounts, block->counter_set)->key.stack_id : 0;
}

static void measure_threads(struct resident_log *log, struct accounts *accounts, const struct areas *areas)
{
    VECTOR_EACH (stack, &areas->stacks.list) {
        const struct area *top = areas_seek(areas, stack->end - areas->page_size);

        /* A stack that the program supplied is one of its own blocks or mappings. */
        if (!stack->links || stack->is_cached || top == areas->list.items + areas->list.count ||
            top->kind != AREA_STACK)
            continue;
        struct resident_key key = {stack->has_ended ? RESIDENT_ENDED_THREADS : RESIDENT_THREADS, 0,
                                   find_creator(accounts, areas, stack)};
        struct resident_point *sum = resident_log_sum(log, key, "");

        sum->blocks++;
        sum->bytes += stack->end - stack->start;
        sum->resident_bytes += areas_count_resident(areas, stack->start, stack->end);
    }
}

/* A worker's copies of inherited globals are PART_COPY_ON_WRITE. */
static void measure_globals(struct resident_log *log, const struct inspected *inspected, const struct areas *areas)
{
    VECTOR_EACH (area, &areas->list) {
        bool has_globals = area->kind == AREA_MODULE && area->states.count;
        const struct loaded_module *module =
            has_globals ? modules_find(&inspected->process->modules, area->start) : NULL;

        if (!module)
            continue;
        uint32_t binary_id = module->row.binary_id;
        struct resident_point *sum =
            resident_log_sum(log, (struct resident_key){RESIDENT_GLOBALS, binary_id, 0},
                             basename(stack_table_binary(inspected->process->modules.stack_table, binary_id)->path));

        sum->bytes += area->end - area->start;
        sum->resident_bytes += areas_count_resident(areas, area->start, area->end);
    }
}

/* Pins are looked for in a heap when it keeps much free, and again whenever that has grown by a fifth. */
static bool needs_pins(uint64_t free_bytes, uint64_t pinned, uint64_t rss)
{
    return free_bytes >= LEAST_PINNED && (free_bytes >= rss / PIN_SHARE || free_bytes >= ALWAYS_PINNED) &&
           free_bytes >= pinned + pinned / PIN_SHARE;
}

static void find_pins(struct inspected *inspected, const struct areas *areas, struct residency *residency,
                      const struct memory_row *sample, const struct heap_residence *heaps)
{
    const struct accounts *accounts = inspected->accounts;
    uint64_t kept = sample->parts[PART_ALLOCATOR_FREE];
    bool has_exact_gaps = !accounts->sample_bytes;
    bool looks_in_allocators = has_exact_gaps && needs_pins(kept, residency->pinned[HEAP_MALLOC], sample->rss);

    if (looks_in_allocators) {
        pins_find_in_allocators(&residency->log, inspected, areas, sample->ms);
        residency->pinned[HEAP_MALLOC] = kept;
    }
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        bool is_pool = accounts->states[heap].kind == WIRE_KIND_POOL;

        if (is_pool && needs_pins(heaps[heap].free, residency->pinned[heap], sample->rss)) {
            pins_find_in_pool(&residency->log, accounts, areas, (uint8_t)heap);
            residency->pinned[heap] = heaps[heap].free;
        } else if (is_pool || !looks_in_allocators) {
            resident_log_repeat(&residency->log, RESIDENT_PINNED, (uint32_t)heap);
        }
    }
}

void residency_sample(struct inspected *inspected, const struct areas *areas, struct residency *residency,
                      struct sharing *sharing)
{
    struct memory_row sample = {.process_id = inspected->process->row.id, .ms = timebase_now_ms(), .glibc_arenas = 1};
    struct totals totals = read_totals(areas, &sample);

    sharing_note(sharing, sample.rss, sample.pss);
    if (!sample.rss)
        return;
    bool is_forked = inspected->process->row.origin == STARTED_BY_FORK;
    struct remarks remarks = add_areas(&sample, areas, is_forked);
    AUTO_FREE struct heap_residence *heaps = resident_heaps_measure(&residency->log, inspected->accounts, areas);
    add_blocks(&sample, inspected->accounts, heaps);
    reconcile(&sample, totals, &remarks);
    sample.glibc_arenas = inspected->process->modules.allocator_binary_id ? 0 : sample.glibc_arenas;
    batch_put_memory(inspected->rows, &sample);
    save_unexplained(inspected, areas, sample.ms);
    measure_threads(&residency->log, inspected->accounts, areas);
    if (!is_forked)
        measure_globals(&residency->log, inspected, areas);
    object_types_measure(&residency->log, inspected->accounts, areas);
    resident_segments_measure(&residency->log, inspected, areas);
    if (areas_are_estimated(areas))
        warnings_add(
            &inspected->process->warnings, false,
            "this system has no /proc/PID/pagemap, so RSS is exact but its parts are estimates, and no pins are found");
    else
        find_pins(inspected, areas, residency, &sample, heaps);
    resident_log_save(&residency->log, inspected->rows, inspected->process->row.id, sample.ms);
}

void residency_deinit(struct residency *residency)
{
    resident_log_deinit(&residency->log);
}
