#include "analysis/keepers.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "analysis/line_sums.h"
#include "analysis/resident.h"

enum {
    SMALLEST_KEEPER = 1 << 20,
    LEAST_WASTE = 32 << 20,
    LEAST_SLACK = 64 << 20, /* of memory that blocks never filled, such as an allocator's huge pages for each thread */
    LEAST_BUSY_SWING = 1 << 20, /* a heap is busy if it holds this much more than its least for half of the time */
    OVERHEAD_PER_BLOCK = 16,    /* a header and padding, which are the block's own cost */
    /* Memory of which a quarter has been filled this many times is working space, and more of it must lie unused. */
    REUSES = 3,
    WASTE_SHARE = 8, /* of the process's private memory */
    REUSED_WASTE_SHARE = 3,
    RECENT_SHARE = 10, /* of the time */
    REUSED_RECENT_SHARE = 3,
    LEAST_REST_MS = 400,
    REST_SHARE = 5, /* of the time before it */
    PIN_SHARE = 8,  /* a line that pins less is not named for it */
};

static uint64_t subtract(uint64_t amount, uint64_t bytes)
{
    return amount - MIN(amount, bytes);
}

static bool is_allocator(const struct heap_row *heap)
{
    return heap->kind == HEAP_KIND_ALLOCATOR;
}

static struct resident_point find_free(const struct footprint *footprint, const struct heap_row *heap, int64_t ms)
{
    return resident_at(resident_find(&footprint->history, RESIDENT_FREE, heap->name, 0), ms);
}

/* The sample's parts have the last word, and malloc has what no other allocator does. */
uint64_t keepers_measure(const struct footprint *footprint, const struct heap_row *heap,
                         const struct memory_row *sample)
{
    uint64_t bytes = sample->parts[is_allocator(heap) ? PART_ALLOCATOR_FREE : PART_POOL_FREE];

    if (heap->number != HEAP_MALLOC)
        return MIN(bytes, find_free(footprint, heap, sample->ms).resident_bytes);
    VECTOR_EACH (other, &footprint->process->heaps)
        if (other != heap && is_allocator(other))
            bytes = subtract(bytes, find_free(footprint, other, sample->ms).resident_bytes);
    return bytes;
}

static const char *name_malloc(const struct footprint *footprint, const struct recording *recording)
{
    static const char *const known[] = {"jemalloc", "tcmalloc", "mimalloc"};

    if (footprint->last->glibc_arenas)
        return "glibc";
    VECTOR_EACH (module, &footprint->process->modules)
        for (size_t index = 0; index < ARRAY_LENGTH(known); index++)
            if (!module->stack_id && strstr(recording->binaries.items[module->binary_id - 1].name, known[index]))
                return known[index];
    return footprint->history.jemalloc.count ? "jemalloc" : "the program's own malloc";
}

static char *name_pool(const char *heap)
{
    static const char *const known[][2] = {
        {"mkl", "MKL's pool"}, {"onnxruntime", "ONNX Runtime's arena"}, {"openblas", "OpenBLAS's pool"}};

    for (size_t index = 0; index < ARRAY_LENGTH(known); index++)
        if (strcmp(heap, known[index][0]) == 0)
            return text_copy(known[index][1]);
    return text_format("the pool %s", heap);
}

struct backing {
    uint32_t pool;
    uint8_t largest_class; /* of the mappings that it took */
};

static void note_backing(const struct counter_set *counter_set, void *context)
{
    struct backing *backing = context;

    if (counter_set->key.heap == HEAP_MMAP && counter_set->key.pool == backing->pool)
        backing->largest_class = MAX(backing->largest_class, counter_set->key.size_class);
}

/* A free-threaded Python has mimalloc in place of pymalloc. It is known by its mappings, since it may have no symbols.
 */
static bool name_pythons_allocator(struct keeper *keeper, struct recording *recording, const struct process *process,
                                   struct error *error)
{
    enum { LARGER_THAN_ARENAS = 16 << 20 };
    struct backing backing = {.pool = keeper->heap->number};

    if (!recording_visit_counter_sets(recording, process, note_backing, &backing, error))
        return false;
    bool is_mimalloc = backing.largest_class > size_class_of(LARGER_THAN_ARENAS);
    keeper->name = text_copy(is_mimalloc ? "Python's mimalloc" : "Python's pymalloc");
    return true;
}

/* A private allocator belongs to the code that calls it. */
static bool name_keeper(struct keeper *keeper, struct analysis *analysis, const struct footprint *footprint,
                        struct error *error)
{
    struct line_sum caller = {0};
    const char *component = NULL;

    if (keeper->heap->number == HEAP_MALLOC) {
        keeper->name = text_copy(name_malloc(footprint, analysis->recording));
        return true;
    }
    if (strcmp(keeper->heap->name, "python") == 0)
        return name_pythons_allocator(keeper, analysis->recording, footprint->process, error);
    if (keeper->is_pool) {
        keeper->name = name_pool(keeper->heap->name);
        return true;
    }
    if (!line_sums_find_at_peak(&caller, analysis, footprint->process, keeper->heap, false, error))
        return false;
    if (caller.stack_id)
        owners_find_component(analysis->owners, (struct frame_position){caller.stack_id, 0}, &component);
    keeper->name = component ? text_format("%s's %s", component, keeper->heap->name)
                             : text_format("a private copy of %s", keeper->heap->name);
    return true;
}

/* For how long a heap held so many bytes. */
struct holding {
    int64_t length_ms;
    uint64_t bytes;
};

static int compare_holdings(const void *left, const void *right)
{
    uint64_t one = ((const struct holding *)left)->bytes;
    uint64_t other = ((const struct holding *)right)->bytes;

    return (one < other) - (one > other);
}

/* What a heap held during a span of time. */
struct usage {
    uint64_t least;
    uint64_t median;
    uint64_t peak;
};

/* Points are made only by events, so a pause between two may have come before the change or after it. */
static struct usage measure_usage(const struct timeline *points, int64_t from_ms, int64_t to_ms)
{
    VECTOR(struct holding) holdings = {0};
    struct usage usage = {0};
    int64_t previous_ms = from_ms;
    int64_t passed_ms = 0;

    VECTOR_EACH (point, points) {
        int64_t end_ms = MIN(point->ms, to_ms);

        if (end_ms <= previous_ms)
            continue;
        uint64_t before = point > points->items ? point[-1].live_bytes : 0;
        *VECTOR_ADD(&holdings) = (struct holding){end_ms - previous_ms, MIN(before, point->live_bytes)};
        usage.peak = MAX(usage.peak, point->peak_bytes);
        previous_ms = end_ms;
    }
    if (holdings.count)
        qsort(holdings.items, holdings.count, sizeof *holdings.items, compare_holdings);
    VECTOR_EACH (holding, &holdings) {
        if (passed_ms <= (to_ms - from_ms) / 2)
            usage.median = holding->bytes;
        usage.least = holding->bytes;
        passed_ms += holding->length_ms;
    }
    VECTOR_FREE(&holdings);
    return usage;
}

/* How often the heap rose far enough above `live_bytes` to fill half of the free memory. */
static size_t count_uses(const struct timeline *points, uint64_t live_bytes, uint64_t free_bytes)
{
    size_t uses = 0;
    bool was_low = true;

    VECTOR_EACH (point, points) {
        if (was_low && point->peak_bytes >= live_bytes + free_bytes / 2) {
            uses++;
            was_low = false;
        }
        was_low |= point->live_bytes <= live_bytes + free_bytes / 4;
    }
    return uses;
}

/* What the heap held at a moment. The point after it may already be part of the tear-down, and the one before it may
 * be part of a surge. */
static uint64_t find_live_bytes(const struct timeline *points, int64_t ms)
{
    uint64_t before = 0;

    VECTOR_EACH (point, points) {
        if (point->ms >= ms)
            return MIN(before, point->live_bytes);
        before = point->live_bytes;
    }
    return before;
}

/* The keeper's sample holds good up to `until_ms`. */
static bool is_wasteful(const struct keeper *keeper, const struct footprint *footprint, const struct timeline *points,
                        int64_t until_ms)
{
    const struct memory_row *last = keeper->sample;
    const uint64_t *parts = last->parts;
    uint64_t live_bytes = keeper->live_bytes;
    bool was_filled = count_uses(points, live_bytes, keeper->bytes) > 0;
    bool is_reused = count_uses(points, live_bytes, keeper->bytes / 2) >= REUSES;
    int64_t life_ms = until_ms - footprint->activity.span.start_ms;
    int64_t from_ms = until_ms - life_ms / (is_reused ? REUSED_RECENT_SHARE : RECENT_SHARE);
    struct usage usage = measure_usage(points, from_ms, until_ms);
    bool is_busy = usage.median > usage.least + LEAST_BUSY_SWING;
    uint64_t used = is_busy ? subtract(usage.peak, live_bytes) : 0;
    uint64_t overhead = OVERHEAD_PER_BLOCK * find_free(footprint, keeper->heap, last->ms).blocks;
    uint64_t private_bytes = subtract(last->rss, parts[PART_FILE] + parts[PART_SHARED] + parts[PART_MEMTRACK]);

    return subtract(keeper->bytes, used + overhead) >=
           MAX(was_filled ? LEAST_WASTE : LEAST_SLACK, private_bytes / (is_reused ? REUSED_WASTE_SHARE : WASTE_SHARE));
}

static uint32_t find_pin(const struct keeper *keeper, struct analysis *analysis, const struct footprint *footprint)
{
    CLEANUP(line_sums_deinit) struct line_sums sums = {0};

    VECTOR_EACH (series, &footprint->history.resident)
        if (series->kind == RESIDENT_PINNED && strcmp(series->name, keeper->heap->name) == 0)
            line_sums_add(&sums, analysis, series->stack_id, resident_at(series, keeper->sample->ms).resident_bytes);
    struct line_sum largest = line_sums_find_largest(&sums);
    return largest.bytes >= keeper->bytes / PIN_SHARE ? largest.stack_id : 0;
}

/* The last sample may have caught one of the moments at which the memory is in use. It is passed over if both of the
 * two before it have more that is free. */
static const struct memory_row *choose_sample(const struct footprint *footprint, const struct heap_row *heap)
{
    const struct memory_row *last = footprint->last;

    if (last - footprint->history.samples.items < 2 || last[-2].ms < footprint->activity.span.start_ms)
        return last;
    uint64_t before = MIN(keepers_measure(footprint, heap, last - 1), keepers_measure(footprint, heap, last - 2));
    return before > keepers_measure(footprint, heap, last) ? last - 1 : last;
}

/* Until when the heap stayed as it was at a sample: with as many live blocks, and with most of its free memory. */
static int64_t find_end_of_rest(const struct footprint *footprint, const struct heap_row *heap,
                                const struct timeline *points, const struct memory_row *sample)
{
    const struct memory_row *final = &footprint->history.samples.items[footprint->history.samples.count - 1];
    uint64_t bytes = keepers_measure(footprint, heap, sample);
    uint64_t live_bytes = find_live_bytes(points, sample->ms);
    const struct memory_row *later = sample;

    while (later < final && keepers_measure(footprint, heap, later) >= bytes / 2)
        later++;
    VECTOR_EACH (point, points)
        if (point->ms > sample->ms && point->live_bytes + LEAST_BUSY_SWING < live_bytes)
            return MIN(point->ms, later->ms);
    return later->ms;
}

/* A program that frees much and then does little looks as if it were tearing down. But a tear-down does not rest for
 * long. Returns when such a rest ended, after moving the keeper to its first sample; or else 0. */
static int64_t find_late_rest(struct keeper *keeper, const struct footprint *footprint, const struct timeline *points)
{
    const struct memory_row *end = footprint->history.samples.items + footprint->history.samples.count;
    struct span span = footprint->activity.span;
    int64_t checked_ms = 0;

    for (const struct memory_row *sample = footprint->last + 1; sample < end && sample->ms < span.end_ms; sample++) {
        uint64_t bytes = keepers_measure(footprint, keeper->heap, sample);

        if (sample->ms < checked_ms || bytes < MAX(LEAST_WASTE, keeper->bytes))
            continue;
        checked_ms = MIN(find_end_of_rest(footprint, keeper->heap, points, sample), span.end_ms);
        if (checked_ms - sample->ms >= MAX(LEAST_REST_MS, (sample->ms - span.start_ms) / REST_SHARE)) {
            keeper->sample = sample;
            keeper->bytes = bytes;
            return checked_ms;
        }
    }
    return 0;
}

static bool may_be_wasteful(const struct keeper *keeper, const struct footprint *footprint)
{
    VECTOR_EACH (sample, &footprint->history.samples)
        if (sample >= keeper->sample && keepers_measure(footprint, keeper->heap, sample) >= LEAST_WASTE)
            return true;
    return false;
}

static bool judge_keeper(struct keeper *keeper, struct analysis *analysis, const struct footprint *footprint,
                         struct error *error)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    CLEANUP(timeline_deinit) struct timeline points = {0};

    if (!timeline_load(&timeline, analysis->recording, footprint->process, error))
        return false;
    VECTOR_EACH (point, &timeline)
        if (point->heap == keeper->heap->name)
            *VECTOR_ADD(&points) = *point;
    int64_t rested_ms = find_late_rest(keeper, footprint, &points);
    keeper->live_bytes = find_live_bytes(&points, keeper->sample->ms);
    keeper->is_wasteful = is_wasteful(keeper, footprint, &points, MAX(rested_ms, keeper->sample->ms));
    keeper->stack_id = find_pin(keeper, analysis, footprint);
    return true;
}

bool keepers_find(struct keepers *keepers, struct analysis *analysis, const struct footprint *footprint,
                  struct error *error)
{
    if (!footprint->last)
        return true;
    VECTOR_EACH (heap, &footprint->process->heaps) {
        struct keeper keeper = {.heap = heap, .is_pool = !is_allocator(heap), .sample = choose_sample(footprint, heap)};

        keeper.bytes = keepers_measure(footprint, heap, keeper.sample);
        if (may_be_wasteful(&keeper, footprint) && !judge_keeper(&keeper, analysis, footprint, error))
            return false;
        keeper.most = MAX(keeper.bytes, keeper.is_pool ? 0 : keepers_measure(footprint, heap, footprint->idlest));
        if (keeper.most < SMALLEST_KEEPER)
            continue;
        if (!name_keeper(&keeper, analysis, footprint, error))
            return false;
        *VECTOR_ADD(keepers) = keeper;
    }
    return true;
}

void keepers_deinit(struct keepers *keepers)
{
    VECTOR_EACH (keeper, keepers)
        free(keeper->name);
    VECTOR_FREE(keepers);
}

const char *keepers_find_hidden(const char *module)
{
    static const char *const known[][2] = {{"libarrow.so*", "Arrow's allocator"}, {"*polars*.so", "Polars' allocator"}};

    for (size_t index = 0; module && index < ARRAY_LENGTH(known); index++)
        if (fnmatch(known[index][0], module, 0) == 0)
            return known[index][1];
    return NULL;
}
