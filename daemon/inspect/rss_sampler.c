#include "daemon/inspect/rss_sampler.h"

#include "base/constants.h"
#include "base/sort.h"
#include "daemon/inspect/resident_series.h"
#include "process/proc.h"
#include "process/timebase.h"
#include "scan/glibc_heap.h"
#include "store/tables/memory_history.h"

enum {
    ROW_SHARE = 128, /* a rise by a smaller share only corrects the latest row, so a doubling takes at most 90 rows */
    RISING_BYTES_PER_MS = 128 << 10,
    SMALLEST_ARENA = 1 << 20,
    MAX_UNEXPLAINED_RANGES = 8,
    SMALLEST_UNEXPLAINED_RANGE = 1 << 18,
    LEAST_PINNED = 1 << 22, /* see needs_pins */
    ALWAYS_PINNED = 1 << 25,
    PIN_SHARE = 5,
    TOLERATED_PSS_CHANGE = 1 << 21,
    SMALLEST_WATCHED_RSS = 1 << 23, /* a crowd of shells and sleeps has little to share, and is never stale */
};

/* The kernel's figures for two parts of RSS. */
struct rss_totals {
    uint64_t anonymous;
    uint64_t shared;
};

/* See rss_sampler_is_stale. */
static _Atomic uint64_t sum_of_changes;

/* Returns the bytes of a field such as "\nRss:" in a file of /proc, or 0 if the file or the field is missing. */
static uint64_t parse_size(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, DECIMAL) * KIB : 0;
}

bool rss_poller_poll(struct rss_poller *poller, int32_t tid, uint32_t process_id, struct batch *rows)
{
    int64_t before_ms = timebase_now_ms();
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    uint64_t rss = parse_size(status, "\nVmRSS:");
    uint64_t highest = parse_size(status, "\nVmHWM:");

    poller->is_rising = rss > poller->rss + (uint64_t)(before_ms - poller->ms + 1) * RISING_BYTES_PER_MS;
    if (!rss)
        return false;
    if (highest > poller->row_first_rss + poller->row_first_rss / ROW_SHARE) {
        poller->row = (struct high_water_row){poller->row.number + 1, poller->ms, timebase_now_ms(), 0};
        poller->row_first_rss = highest;
    }
    if (highest > poller->row.rss) {
        poller->row.rss = highest;
        batch_put_high_water(rows, process_id, &poller->row);
    }
    poller->ms = before_ms;
    poller->rss = rss;
    poller->anonymous = parse_size(status, "\nRssAnon:");
    return true;
}

static void note_sharing(struct rss_sampler *sampler, uint64_t rss, uint64_t pss)
{
    uint64_t before = sampler->charged_to_others;
    uint64_t now = rss - MIN(pss, rss);

    sum_of_changes += MAX(before, now) - MIN(before, now);
    sampler->charged_to_others = now;
    sampler->stale_at = rss >= SMALLEST_WATCHED_RSS ? sum_of_changes + TOLERATED_PSS_CHANGE : 0;
}

bool rss_sampler_is_stale(const struct rss_sampler *sampler)
{
    uint64_t stale_at = sampler->stale_at;

    return stale_at && sum_of_changes >= stale_at;
}

/* A system without pagemap may have neither smaps_rollup nor the parts of RSS in its status. */
static struct rss_totals read_totals(const struct address_space *space, struct memory_row *sample)
{
    AUTO_FREE char *rollup =
        address_space_is_estimated(space) ? NULL : proc_read(space->living_tid, "smaps_rollup", NULL);
    AUTO_FREE char *status = proc_read(space->living_tid, "status", NULL);
    struct rss_totals totals = {0};

    if (rollup) {
        sample->rss = parse_size(rollup, "\nRss:");
        sample->pss = parse_size(rollup, "\nPss:");
        totals.anonymous = parse_size(rollup, "\nAnonymous:");
    } else if (space->pages.smaps.count) {
        VECTOR_EACH (usage, &space->pages.smaps) {
            sample->rss += usage->rss;
            sample->pss += usage->pss;
            totals.anonymous += usage->is_shared ? 0 : usage->anonymous;
        }
    } else {
        sample->rss = parse_size(status, "\nVmRSS:");
        sample->pss = sample->rss;
        totals.anonymous = status && strstr(status, "\nRssAnon:") ? parse_size(status, "\nRssAnon:") : sample->rss;
    }
    totals.shared = parse_size(status, "\nRssShmem:");
    if (status && !strstr(status, "\nRssShmem:"))
        VECTOR_EACH (area, &space->areas)
            if (area->is_shared && area->kind != AREA_FILE)
                totals.shared += address_space_count(space, area->start, area->end, PAGE_RESIDENT, PAGE_RESIDENT);
    return totals;
}

/* Counts glibc's arenas in an area, for the advice to limit their number, so a nearly empty arena is left out. Heaps
 * that were there before an attach or a fork may lie anywhere in an area. */
static uint64_t count_arenas(const struct address_space *space, const struct accounts *accounts,
                             const struct memory_area *area, uint64_t resident)
{
    uint64_t count = 0;

    if (resident < SMALLEST_ARENA ||
        (area->kind != AREA_ALLOCATOR && area->kind != AREA_EARLIER && area->kind != AREA_UNKNOWN))
        return 0;
    if (space->memory < 0)
        return area->start % GLIBC_HEAP_USUAL_ALIGNMENT == 0 && accounts->heaps[area->heap].traits.is_program_malloc;
    for (uint64_t start = roundup(area->start, GLIBC_HEAP_LEAST_ALIGNMENT); start < area->end;
         start += GLIBC_HEAP_LEAST_ALIGNMENT) {
        /* Reading a page that is not in use would map it. */
        if (!page_states_get(&area->states, (start - area->start) / space->page_size))
            continue;
        struct glibc_heap heap;
        if (glibc_heap_read(&heap, space->memory, start) && heap.is_first &&
            address_space_resident(space, start, start + heap.size) >= SMALLEST_ARENA)
            count++;
    }
    return count;
}

/* What the pages tell about where to correct the parts, in bytes. */
struct corrections {
    uint64_t tracers_shared;         /* the shared memory that is the tracer's */
    uint64_t doubtful[MEMORY_PARTS]; /* pages that a forked process shares, or that are the kernel's page of zeros */
};

static struct corrections add_areas(struct memory_row *sample, const struct address_space *space,
                                    const struct accounts *accounts, bool is_forked)
{
    static const enum memory_part parts[] = {
        [AREA_TRACER] = PART_MEMTRACK, [AREA_ALLOCATOR] = PART_ALLOCATOR_FREE,
        [AREA_POOL] = PART_POOL_FREE,  [AREA_MAPPED] = PART_MMAP,
        [AREA_MODULE] = PART_DATA,     [AREA_FILE] = PART_MMAP,
        [AREA_SHARED] = PART_MMAP,     [AREA_STACK] = PART_STACKS,
        [AREA_EARLIER] = PART_EARLIER, [AREA_UNKNOWN] = PART_UNEXPLAINED,
    };
    enum { ANY = PAGE_RESIDENT | PAGE_OF_FILE | PAGE_EXCLUSIVE };
    struct corrections corrections = {0};

    VECTOR_EACH (area, &space->areas) {
        uint64_t resident = address_space_resident(space, area->start, area->end);
        uint64_t doubtful = resident ? address_space_count(space, area->start, area->end, ANY, PAGE_RESIDENT) : 0;

        sample->glibc_arenas += count_arenas(space, accounts, area, resident);
        if (area->is_hugetlb)
            continue;
        if (is_forked && (area->kind == AREA_EARLIER || area->kind == AREA_MODULE))
            sample->parts[PART_COPY_ON_WRITE] += take_bytes(&resident, resident - doubtful);
        sample->parts[parts[area->kind]] += resident;
        /* An allocator's free memory has been written to, so its pages of zeros belong to live blocks. */
        corrections.doubtful[area->kind == AREA_ALLOCATOR ? PART_HEAP_LIVE : parts[area->kind]] += doubtful;
        sample->mmap_reserved += area->kind == AREA_MAPPED ? area->end - area->start : 0;
        if (area->kind == AREA_TRACER && area->is_shared)
            corrections.tracers_shared += address_space_count(
                space, area->start, area->end, PAGE_RESIDENT | PAGE_OF_FILE, PAGE_RESIDENT | PAGE_OF_FILE);
    }
    return corrections;
}

/* Moves the live blocks out of the parts in which they lie: the allocators' memory first, then the less likely ones. */
static void add_blocks(struct memory_row *sample, const struct accounts *accounts, const struct resident_heap *heaps)
{
    static const enum memory_part homes[] = {PART_ALLOCATOR_FREE, PART_COPY_ON_WRITE, PART_EARLIER, PART_UNEXPLAINED};
    struct resident_heap allocators = {0};
    struct resident_heap pools = {0};
    uint64_t found = 0;

    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        struct resident_heap *sum = accounts->states[heap].kind == WIRE_KIND_POOL ? &pools : &allocators;

        sum->own_blocks += heaps[heap].own_blocks;
        sum->pooled_blocks += heaps[heap].pooled_blocks;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(homes); index++)
        found += take_bytes(&sample->parts[homes[index]], allocators.own_blocks + allocators.pooled_blocks - found);
    sample->parts[PART_POOL_FREE] += take_bytes(&found, allocators.pooled_blocks);
    sample->parts[PART_HEAP_LIVE] = found + take_bytes(&sample->parts[PART_POOL_FREE], pools.own_blocks);
}

/* Makes the parts add up to the kernel's totals. They differ because the process has run on during the sample, and
 * because a page that was only read looks resident but is not. An excess is taken from the doubtful pages first. */
static void reconcile(struct memory_row *sample, struct rss_totals totals, const struct corrections *corrections)
{
    static const enum memory_part adjustable[] = {PART_MMAP,    PART_ALLOCATOR_FREE, PART_POOL_FREE,     PART_HEAP_LIVE,
                                                  PART_EARLIER, PART_UNEXPLAINED,    PART_COPY_ON_WRITE, PART_DATA,
                                                  PART_STACKS,  PART_MEMTRACK};
    uint64_t rest = sample->rss;
    uint64_t anonymous = take_bytes(&rest, totals.anonymous);
    uint64_t counted = 0;

    for (size_t part = 0; part < MEMORY_PARTS; part++)
        counted += sample->parts[part];
    for (size_t index = 0; index < ARRAY_LENGTH(adjustable) && counted > anonymous; index++)
        counted -= take_bytes(&sample->parts[adjustable[index]],
                              MIN(counted - anonymous, corrections->doubtful[adjustable[index]]));
    for (size_t index = 0; index < ARRAY_LENGTH(adjustable) && counted > anonymous; index++)
        counted -= take_bytes(&sample->parts[adjustable[index]], counted - anonymous);
    sample->parts[PART_UNEXPLAINED] += anonymous - counted;
    sample->parts[PART_SHARED] = take_bytes(&rest, totals.shared);
    sample->parts[PART_MEMTRACK] += take_bytes(&sample->parts[PART_SHARED], corrections->tracers_shared);
    sample->parts[PART_FILE] = rest;
}

static void save_unexplained(struct batch *rows, uint32_t process_id, const struct address_space *space, int64_t ms)
{
    VECTOR(struct unexplained_row) ranges = {0};

    VECTOR_EACH (area, &space->areas) {
        uint64_t bytes = area->kind == AREA_UNKNOWN ? address_space_resident(space, area->start, area->end) : 0;

        if (bytes >= SMALLEST_UNEXPLAINED_RANGE)
            *VECTOR_ADD(&ranges) = (struct unexplained_row){ms, area->start, area->end, bytes};
    }
    VECTOR_SORT_BY(&ranges, bytes, SORT_DESCENDING);
    for (size_t index = 0; index < MIN(ranges.count, MAX_UNEXPLAINED_RANGES); index++)
        batch_put_unexplained(rows, process_id, &ranges.items[index]);
    VECTOR_FREE(&ranges);
}

/* Returns the id of the call stack that created a thread, or 0. That call makes libc allocate a table for the thread's
 * TLS, and on x86-64 the second word of the thread's descriptor points just inside the table. A thread's stack that is
 * used again keeps its first table. */
static uint32_t find_creator(struct accounts *accounts, const struct address_space *space,
                             const struct thread_stack *stack)
{
    enum { TABLE_HEADER = 2 * sizeof(uint64_t) };
    uint64_t table = 0;

    if (pread(space->memory, &table, sizeof table, (off_t)(stack->descriptor + sizeof table)) != sizeof table)
        return 0;
    const struct live_block *block = live_set_slot(&accounts->states[HEAP_MALLOC].blocks, table - TABLE_HEADER);
    return block->address ? accounts_key(accounts, block)->stack_id : 0;
}

static void measure_threads(struct resident_log *log, struct accounts *accounts, const struct address_space *space)
{
    VECTOR_EACH (stack, &space->stacks.list) {
        const struct memory_area *top = address_space_seek(space, stack->end - space->page_size);

        /* A stack that the program supplied is one of its own blocks or mappings. */
        if (!stack->links || stack->is_cached || !top || top->kind != AREA_STACK)
            continue;
        struct resident_key key = {.kind = stack->has_ended ? RESIDENT_ENDED_THREADS : RESIDENT_THREADS,
                                   .stack_id = find_creator(accounts, space, stack)};
        uint64_t resident = address_space_resident(space, stack->start, stack->end);
        resident_log_add(log, key, "", (struct resident_point){0, 1, stack->end - stack->start, resident});
    }
}

static void measure_globals(struct resident_log *log, const struct address_space *space)
{
    VECTOR_EACH (area, &space->areas) {
        if (area->kind != AREA_MODULE || !area->states.count)
            continue;
        struct resident_key key = {.kind = RESIDENT_GLOBALS, .number = area->module->binary_id};
        uint64_t resident = address_space_resident(space, area->start, area->end);
        resident_log_add(log, key, area->module->name,
                         (struct resident_point){0, 0, area->end - area->start, resident});
    }
}

/* A heap's pins are looked for when its free memory is a fifth of RSS or ALWAYS_PINNED, and at least LEAST_PINNED. They
 * are looked for again whenever it has grown by a fifth. */
static bool needs_pins(uint64_t free_bytes, uint64_t free_last_time, uint64_t rss)
{
    return free_bytes >= LEAST_PINNED && (free_bytes >= rss / PIN_SHARE || free_bytes >= ALWAYS_PINNED) &&
           free_bytes >= free_last_time + free_last_time / PIN_SHARE;
}

static void find_pins(struct rss_sampler *sampler, const struct scan_input *input, const struct memory_row *sample,
                      const struct resident_heap *heaps, struct batch *rows)
{
    const struct accounts *accounts = input->accounts;
    uint64_t *free_last_time = sampler->free_at_last_pins;
    uint64_t allocators_free = sample->parts[PART_ALLOCATOR_FREE];
    bool has_exact_gaps = !accounts->sample_bytes;
    bool looks_in_allocators = has_exact_gaps && needs_pins(allocators_free, free_last_time[HEAP_MALLOC], sample->rss);

    if (looks_in_allocators) {
        fragmentation_blame_allocators(&sampler->log, input, rows, sample->ms);
        free_last_time[HEAP_MALLOC] = allocators_free;
    }
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        bool is_pool = accounts->states[heap].kind == WIRE_KIND_POOL;

        if (is_pool && needs_pins(heaps[heap].free, free_last_time[heap], sample->rss)) {
            fragmentation_blame_pool(&sampler->log, accounts, &input->space, (uint8_t)heap);
            free_last_time[heap] = heaps[heap].free;
        } else if (is_pool || !looks_in_allocators) {
            resident_log_repeat(&sampler->log, RESIDENT_PINNED, (uint32_t)heap);
        }
    }
}

void rss_sampler_sample(struct rss_sampler *sampler, const struct scan_input *input, struct batch *rows)
{
    struct traced_process *process = input->process;
    struct accounts *accounts = input->accounts;
    const struct address_space *space = &input->space;
    struct memory_row sample = {.process_id = process->row.id, .ms = timebase_now_ms(), .glibc_arenas = 1};
    struct rss_totals totals = read_totals(space, &sample);

    note_sharing(sampler, sample.rss, sample.pss);
    if (!sample.rss)
        return;
    bool is_forked = process->row.origin == STARTED_BY_FORK;
    struct corrections corrections = add_areas(&sample, space, accounts, is_forked);
    AUTO_FREE struct resident_heap *heaps = resident_heaps_measure(&sampler->log, accounts, space);
    add_blocks(&sample, accounts, heaps);
    reconcile(&sample, totals, &corrections);
    if (process->modules.allocator_binary_id)
        sample.glibc_arenas = 0;
    batch_put_memory(rows, &sample);
    save_unexplained(rows, process->row.id, space, sample.ms);
    measure_threads(&sampler->log, accounts, space);
    /* A forked process's copies of the globals that it inherited are PART_COPY_ON_WRITE. */
    if (!is_forked)
        measure_globals(&sampler->log, space);
    object_types_measure(&sampler->log, accounts, space);
    resident_segments_measure(&sampler->log, process, space);
    if (address_space_is_estimated(space))
        warnings_add(
            &process->warnings, false,
            "this system has no /proc/PID/pagemap, so RSS is exact but its parts are estimates, and no pins are found");
    else
        find_pins(sampler, input, &sample, heaps, rows);
    resident_log_save(&sampler->log, rows, process->row.id, sample.ms);
}

void rss_sampler_deinit(struct rss_sampler *sampler)
{
    note_sharing(sampler, 0, 0);
    resident_log_deinit(&sampler->log);
}
