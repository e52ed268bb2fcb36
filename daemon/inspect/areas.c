#include "daemon/inspect/areas.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/text.h"
#include "daemon/headroom.h"
#include "process/proc.h"

enum { LARGEST_GUARD = 1 << 20, SMALLEST_STACK = 1 << 14 };

struct cutting {
    struct areas *areas;
    const struct ingest *ingest;
    const struct process_maps *earlier;
    VECTOR(struct area) claims; /* what the recording knows to be there */
    size_t next_claim;
    struct page_reader pages;
};

static void claim(struct cutting *cutting, uint64_t start, uint64_t end, enum area_kind kind, uint32_t tally)
{
    uint64_t mask = cutting->areas->page_size - 1;

    *VECTOR_ADD(&cutting->claims) = (struct area){start & ~mask, (end + mask) & ~mask, kind, tally, {0}};
}

static void claim_mapping(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first)
{
    struct cutting *cutting = context;
    enum area_kind kind = AREA_ALLOCATOR;

    (void)is_first;
    if (block->tally < BACKING_TALLY)
        kind = ledger_tally(&cutting->ingest->ledger, block->tally)->key.pool ? AREA_POOL : AREA_MAPPED;
    claim(cutting, start, end, kind, block->tally);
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
    const struct ingest *ingest = cutting->ingest;
    AUTO_FREE struct wire_range *own = memory_allocate(WIRE_OWN_RANGES, sizeof *own);

    if (pread(cutting->areas->memory, own, WIRE_OWN_RANGES * sizeof *own, (off_t)ingest->own_memory) > 0)
        for (const struct wire_range *range = own; range < own + WIRE_OWN_RANGES; range++)
            if (range->size)
                claim(cutting, range->start, range->start + range->size, AREA_TRACER, BACKING_TALLY);
    VECTOR_EACH (module, &ingest->space.modules)
        claim(cutting, module->row.start, module->row.end,
              module->row.start == ingest->space.tracer.start ? AREA_TRACER : AREA_MODULE, BACKING_TALLY);
    mappings_visit(&ingest->ledger.mappings, claim_mapping, cutting);
    if (cutting->claims.count)
        qsort(cutting->claims.items, cutting->claims.count, sizeof(struct area), compare_areas);
}

static bool is_shared_memory(const struct process_mapping *mapping)
{
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem"};

    for (size_t index = 0; mapping->shared && index < ARRAY_LENGTH(prefixes); index++)
        if (text_starts_with(mapping->path, prefixes[index]))
            return true;
    return false;
}

static void add_area(struct cutting *cutting, const struct process_mapping *mapping, struct area area)
{
    bool is_shared = is_shared_memory(mapping);
    bool is_device =
        text_starts_with(mapping->path, "/dev/") && !text_starts_with(mapping->path, "/dev/zero") && !is_shared;

    if (area.kind >= AREA_MAPPED && area.kind != AREA_MODULE && mapping->inode &&
        (mapping->shared || !text_starts_with(mapping->path, "/dev/zero")))
        area.kind = is_shared ? AREA_SHARED : AREA_FILE;
    if (strcmp(mapping->path, "/memfd:memtrack") == 0)
        area.kind = AREA_TRACER;
    if ((mapping->protection & PROT_READ) && !is_device && !text_starts_with(mapping->path, "[v") &&
        (area.kind != AREA_FILE || (!mapping->shared && mapping->protection & PROT_WRITE)) &&
        (area.kind != AREA_MODULE || !(mapping->protection & PROT_EXEC)))
        area.states = page_reader_read(&cutting->pages, mapping->start, area.start, area.end);
    *VECTOR_ADD(&cutting->areas->list) = area;
}

/* libc maps a thread's stack with a guard below it. */
static bool looks_like_stack(const struct process_mapping *mapping, const struct process_maps *maps)
{
    const struct process_mapping *guard = mapping - 1;

    return strcmp(mapping->path, "[stack]") == 0 ||
           (mapping > maps->mappings.items && guard->end == mapping->start && !guard->protection && !guard->inode &&
            guard->end - guard->start <= LARGEST_GUARD && mapping->end - mapping->start >= SMALLEST_STACK);
}

/* Returns where it ends, which may be before `end`. */
static uint64_t add_unclaimed(struct cutting *cutting, const struct process_mapping *mapping, bool is_stack,
                              uint64_t start, uint64_t end)
{
    const struct process_mapping *earlier = process_maps_seek(cutting->earlier, start);
    enum area_kind kind = strcmp(mapping->path, "[heap]") == 0 ? AREA_ALLOCATOR : AREA_UNKNOWN;

    if (is_stack && start == mapping->start) {
        kind = AREA_STACK;
    } else if (earlier) {
        kind = earlier->start <= start ? AREA_EARLIER : kind;
        end = MIN(end, earlier->start <= start ? earlier->end : earlier->start);
    }
    add_area(cutting, mapping, (struct area){start, end, kind, BACKING_TALLY, {0}});
    return end;
}

static void cut_mapping(struct cutting *cutting, const struct process_mapping *mapping, bool is_stack)
{
    for (uint64_t start = mapping->start; start < mapping->end;) {
        while (cutting->next_claim < cutting->claims.count && cutting->claims.items[cutting->next_claim].end <= start)
            cutting->next_claim++;
        const struct area *next =
            cutting->next_claim < cutting->claims.count ? &cutting->claims.items[cutting->next_claim] : NULL;
        if (next && next->start <= start) {
            add_area(cutting, mapping,
                     (struct area){start, MIN(next->end, mapping->end), next->kind, next->tally, {0}});
            start = next->end;
        } else {
            start =
                add_unclaimed(cutting, mapping, is_stack, start, next ? MIN(next->start, mapping->end) : mapping->end);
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

bool areas_read(struct areas *areas, const struct ingest *ingest, const struct process_maps *earlier,
                struct error *error)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    struct cutting cutting = {.areas = areas, .ingest = ingest, .earlier = earlier};
    int pagemap = -1;

    errno = 0;
    *areas = (struct areas){.page_size = (uint64_t)getpagesize(), .memory = -1};
    if (credentials_assume(ingest->user) && (areas->view = find_view(ingest->process.pid, &maps))) {
        pagemap = open_in_proc(areas->view, "pagemap");
        areas->memory = open_in_proc(areas->view, "mem");
        areas->denial = errno;
    }
    int failure = errno;
    credentials_drop();
    if (areas->memory < 0 && (failure == EMFILE || failure == ENFILE)) {
        cleanup_close(&pagemap);
        return error_set(error, HEADROOM_ADVICE);
    }
    if (pagemap < 0)
        return error_set(error, "it has ended, or has made itself unreadable by changing its user or through prctl");
    cutting.pages = (struct page_reader){.pagemap = pagemap, .view = areas->view, .page_size = areas->page_size};
    gather_claims(&cutting);
    VECTOR_EACH (mapping, &maps.mappings)
        cut_mapping(&cutting, mapping, looks_like_stack(mapping, &maps));
    VECTOR_FREE(&cutting.claims);
    page_reader_deinit(&cutting.pages);
    return true;
}

void areas_deinit(struct areas *areas)
{
    VECTOR_EACH (area, &areas->list)
        page_states_deinit(&area->states);
    VECTOR_FREE(&areas->list);
    if (areas->page_size)
        cleanup_close(&areas->memory);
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
