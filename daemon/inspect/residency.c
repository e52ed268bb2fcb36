#include "daemon/inspect/residency.h"

#include <sys/param.h>

#include "daemon/inspect/census.h"
#include "daemon/inspect/glibc_heap.h"
#include "daemon/inspect/resident_heaps.h"
#include "process/proc.h"
#include "store/inspections.h"

enum {
    KIB = 1024,
    SMALLEST_ARENA = 1 << 20,
    MAX_RANGES = 8,
    SMALLEST_RANGE = 1 << 18,
    MAX_PINS = 500,
    LEAST_PINNED = 1 << 22,
    PIN_SHARE = 5, /* pins are looked for when a fifth of all is free, and again when that has grown by a fifth */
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
        return area->start % GLIBC_HEAP_USUAL_ALIGNMENT == 0 && area->tally == BACKING_TALLY + HEAP_MALLOC;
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
static void add_blocks(struct memory_row *sample, const struct ledger *ledger, const struct heap_residence *heaps)
{
    static const enum memory_part homes[] = {PART_ALLOCATOR_FREE, PART_COPY_ON_WRITE, PART_EARLIER, PART_UNEXPLAINED};
    struct heap_residence allocators = {0};
    struct heap_residence pools = {0};
    uint64_t found = 0;

    for (size_t heap = 0; heap < ledger->heap_count; heap++) {
        struct heap_residence *sum = ledger->states[heap].kind == WIRE_KIND_POOL ? &pools : &allocators;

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

static void save_unexplained(struct ingest *ingest, const struct areas *areas, int64_t ms)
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
        batch_put_unexplained(&ingest->rows, ingest->process.id, &ranges.items[index]);
    VECTOR_FREE(&ranges);
}

static int compare_pins(const void *left, const void *right)
{
    uint64_t one = ((const struct pin_row *)left)->bytes;
    uint64_t other = ((const struct pin_row *)right)->bytes;

    return (one < other) - (one > other);
}

/* Free pages between two blocks stay with the allocator for as long as both do. The smaller is to blame. */
static void save_pins(struct ingest *ingest, const struct areas *areas, int64_t ms)
{
    CLEANUP(census_deinit) struct census census;
    CLEANUP(map_deinit) struct map by_stack = {0};
    VECTOR(struct pin_row) pins = {0};
    const struct live_block *last_blamed = NULL;

    census_outline(&census, &ingest->ledger, areas->page_size);
    if (!census.count)
        return;
    for (const struct live_block *below = census.blocks, *above = below + 1; above < census.blocks + census.count;
         above++) {
        uint64_t start = census_block_end(below);
        const struct live_block *blamed = below->size < above->size ? below : above;
        const struct area *area = above->address > start + areas->page_size ? areas_seek(areas, start) : NULL;

        below = census_block_end(above) > start ? above : below;
        if (!area || area == areas->list.items + areas->list.count || area->kind != AREA_ALLOCATOR ||
            above->address >= area->end)
            continue;
        uint32_t stack_id = ledger_tally(&ingest->ledger, blamed->tally)->key.stack_id;
        uint32_t number = map_get(&by_stack, stack_id);
        struct pin_row *pin = number && number <= pins.count ? &pins.items[number - 1] : NULL;

        if (!pin) {
            *(pin = VECTOR_ADD(&pins)) = (struct pin_row){.ms = ms, .stack_id = stack_id};
            map_put(&by_stack, stack_id, (uint32_t)pins.count);
        }
        pin->blocks += blamed != last_blamed;
        pin->bytes += areas_count_resident(areas, start, above->address);
        last_blamed = blamed;
    }
    if (pins.count)
        qsort(pins.items, pins.count, sizeof *pins.items, compare_pins);
    batch_put_pins(&ingest->rows, ingest->process.id, pins.items, MIN(pins.count, MAX_PINS));
    VECTOR_FREE(&pins);
}

void residency_sample(struct ingest *ingest, const struct areas *areas, struct residency *residency,
                      struct sharing *sharing)
{
    struct memory_row sample = {.process_id = ingest->process.id, .ms = timebase_now_ms(), .glibc_arenas = 1};
    struct totals totals = read_totals(areas, &sample);

    sharing_note(sharing, sample.rss, sample.pss);
    if (!sample.rss)
        return;
    struct remarks remarks = add_areas(&sample, areas, strcmp(ingest->process.origin, "fork") == 0);
    AUTO_FREE struct heap_residence *heaps = resident_heaps_measure(&residency->log, &ingest->ledger, areas);
    add_blocks(&sample, &ingest->ledger, heaps);
    reconcile(&sample, totals, &remarks);
    sample.glibc_arenas = ingest->allocator_binary_id ? 0 : sample.glibc_arenas;
    batch_put_memory(&ingest->rows, &sample);
    save_unexplained(ingest, areas, sample.ms);
    resident_log_save(&residency->log, &ingest->rows, ingest->process.id, sample.ms);
    if (areas_are_estimated(areas)) {
        ingest_warn(
            ingest, false,
            "this system has no /proc/PID/pagemap, so RSS is exact but its parts are estimates, and no pins are found");
        return;
    }
    uint64_t idle = sample.parts[PART_ALLOCATOR_FREE];
    if (!ingest->ledger.sample_bytes && idle >= LEAST_PINNED && idle >= sample.rss / PIN_SHARE &&
        idle >= residency->pinned + residency->pinned / PIN_SHARE) {
        save_pins(ingest, areas, sample.ms);
        residency->pinned = idle;
    }
}

void residency_deinit(struct residency *residency)
{
    resident_log_deinit(&residency->log);
}
