#include "analysis/rss/free_space.h"

#include <fnmatch.h>

#include "analysis/line_sums.h"
#include "analysis/rss/resident.h"

enum {
    LEAST_LISTED_BYTES = 1 << 20,
    LEAST_WASTE = 32 << 20,     /* less unused memory than this is never waste */
    LEAST_SLACK = 64 << 20,     /* the limit for memory that blocks never filled, such as huge pages for each thread */
    LEAST_BUSY_SWING = 1 << 20, /* a heap is busy if it holds this much more than its least for half of the time */
    OVERHEAD_PER_BLOCK = 16,    /* a header and padding, which are the block's own cost */
    WASTE_SHARE = 8,            /* waste is at least this share of the process's private memory */
    RECENT_SHARE = 10,          /* and has lain unused for this last share of the run */
    REUSES = 3,                 /* memory of which a quarter has been filled this many times is working space */
    REUSED_WASTE_SHARE = 3,     /* for working space, these two replace WASTE_SHARE and RECENT_SHARE */
    REUSED_RECENT_SHARE = 3,
    LEAST_REST_MS = 400, /* a heap that stays unchanged for this long is not being torn down */
    REST_SHARE = 5,      /* if that is also this share of the time before */
    PIN_SHARE = 8,       /* a line that pins a smaller share of the free memory is not blamed for it */
};

static bool is_allocator(const struct heap_row *heap)
{
    return heap->kind == HEAP_KIND_ALLOCATOR;
}

static struct resident_point find_free(const struct rss_breakdown *breakdown, const struct heap_row *heap, int64_t ms)
{
    return resident_at(resident_find(&breakdown->history, RESIDENT_FREE, heap->name, 0), ms);
}

/* No heap keeps more than the sample's part. The program's malloc gets whatever no other allocator accounts for. */
uint64_t free_space_measure(const struct rss_breakdown *breakdown, const struct heap_row *heap,
                            const struct memory_row *sample)
{
    uint64_t bytes = sample->parts[is_allocator(heap) ? PART_ALLOCATOR_FREE : PART_POOL_FREE];

    if (!heap->traits.is_program_malloc)
        return MIN(bytes, find_free(breakdown, heap, sample->ms).resident_bytes);
    VECTOR_EACH (other, &breakdown->process->heaps)
        if (other != heap && is_allocator(other))
            bytes = bytes_beyond(bytes, find_free(breakdown, other, sample->ms).resident_bytes);
    return bytes;
}

static const char *name_malloc(const struct rss_breakdown *breakdown, const struct recording *recording)
{
    static const char *const known[] = {"jemalloc", "tcmalloc", "mimalloc"};

    if (breakdown->last->glibc_arenas)
        return "glibc";
    VECTOR_EACH (module, &breakdown->process->modules)
        for (size_t index = 0; index < ARRAY_LENGTH(known); index++)
            if (!module->stack_id && strstr(recording->binaries.items[module->binary_id - 1].name, known[index]))
                return known[index];
    return breakdown->history.jemalloc.count ? "jemalloc" : "the program's own malloc";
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
    const struct heap_row *heaps;
    uint32_t pool;
    uint8_t largest_class; /* of the mappings that it took */
};

static void note_backing(const struct counter_set *counter_set, void *context)
{
    struct backing *backing = context;

    if (backing->heaps[counter_set->key.heap].traits.holds_ranges && counter_set->key.pool == backing->pool)
        backing->largest_class = MAX(backing->largest_class, counter_set->key.size_class);
}

/* A free-threaded Python uses mimalloc in place of pymalloc. It may have no symbols, but its mappings are larger. */
static bool name_pythons_allocator(struct free_space *free_space, struct recording *recording,
                                   const struct process *process, struct error *error)
{
    enum { LARGER_THAN_ARENAS = 16 << 20 };
    struct backing backing = {process->heaps.items, .pool = free_space->heap->number};

    if (!recording_visit_counter_sets(recording, process, note_backing, &backing, error))
        return false;
    bool is_mimalloc = backing.largest_class > size_class_of(LARGER_THAN_ARENAS);
    free_space->name = text_copy(is_mimalloc ? "Python's mimalloc" : "Python's pymalloc");
    return true;
}

/* A private allocator is named after the component that calls it. */
static bool name_allocator(struct free_space *free_space, struct analysis *analysis,
                           const struct rss_breakdown *breakdown, struct error *error)
{
    struct line_sum caller = {0};
    const char *component = NULL;

    if (free_space->heap->traits.is_program_malloc) {
        free_space->name = text_copy(name_malloc(breakdown, analysis->recording));
        return true;
    }
    if (free_space->heap->traits.holds_python_objects)
        return name_pythons_allocator(free_space, analysis->recording, breakdown->process, error);
    if (free_space->is_pool) {
        free_space->name = name_pool(free_space->heap->name);
        return true;
    }
    if (!line_sums_find_at_peak(&caller, analysis, breakdown->process, free_space->heap, false, error))
        return false;
    if (caller.stack_id)
        attribution_find_component(analysis->attribution, (struct frame_position){caller.stack_id, 0}, &component);
    free_space->name = component ? text_format("%s's %s", component, free_space->heap->name)
                                 : text_format("a private copy of %s", free_space->heap->name);
    return true;
}

/* For how long a heap stayed at one level. */
struct timed_level {
    int64_t length_ms;
    uint64_t bytes;
};

/* What a heap held during a span of time. */
struct usage {
    uint64_t least;
    uint64_t median;
    uint64_t peak;
};

/* Only events make points, so a pause between two may be before the change or after it. The lower level counts. */
static struct usage measure_usage(const struct timeline *points, int64_t from_ms, int64_t to_ms)
{
    AUTO_FREE_VECTOR VECTOR(struct timed_level) levels = {0};
    struct usage usage = {0};
    int64_t previous_ms = from_ms;
    int64_t passed_ms = 0;

    VECTOR_EACH (point, points) {
        int64_t end_ms = MIN(point->ms, to_ms);

        if (end_ms <= previous_ms)
            continue;
        uint64_t before = point > points->items ? point[-1].live_bytes : 0;
        *VECTOR_ADD(&levels) = (struct timed_level){end_ms - previous_ms, MIN(before, point->live_bytes)};
        usage.peak = MAX(usage.peak, point->peak_bytes);
        previous_ms = end_ms;
    }
    VECTOR_SORT_BY(&levels, bytes, SORT_DESCENDING);
    VECTOR_EACH (level, &levels) {
        if (passed_ms <= (to_ms - from_ms) / 2)
            usage.median = level->bytes;
        usage.least = level->bytes;
        passed_ms += level->length_ms;
    }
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

/* What the heap held at a moment: the lesser of the two points around it, since the earlier may be in a surge. */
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

/* Whether enough of the free memory lay unused recently. The heap stayed as in its sample until `until_ms`. */
static bool is_wasteful(const struct free_space *free_space, const struct rss_breakdown *breakdown,
                        const struct timeline *points, int64_t until_ms)
{
    const struct memory_row *last = free_space->sample;
    const uint64_t *parts = last->parts;
    uint64_t live_bytes = free_space->live_bytes;
    bool was_filled = count_uses(points, live_bytes, free_space->bytes) > 0;
    bool is_reused = count_uses(points, live_bytes, free_space->bytes / 2) >= REUSES;
    int64_t life_ms = until_ms - breakdown->clock.span.start_ms;
    int64_t from_ms = until_ms - life_ms / (is_reused ? REUSED_RECENT_SHARE : RECENT_SHARE);
    struct usage usage = measure_usage(points, from_ms, until_ms);
    bool is_busy = usage.median > usage.least + LEAST_BUSY_SWING;
    uint64_t used = is_busy ? bytes_beyond(usage.peak, live_bytes) : 0;
    uint64_t overhead = OVERHEAD_PER_BLOCK * find_free(breakdown, free_space->heap, last->ms).blocks;
    uint64_t private_bytes = bytes_beyond(last->rss, parts[PART_FILE] + parts[PART_SHARED] + parts[PART_MEMTRACK]);

    return bytes_beyond(free_space->bytes, used + overhead) >=
           MAX(was_filled ? LEAST_WASTE : LEAST_SLACK, private_bytes / (is_reused ? REUSED_WASTE_SHARE : WASTE_SHARE));
}

static uint32_t find_pin(const struct free_space *free_space, struct analysis *analysis,
                         const struct rss_breakdown *breakdown)
{
    CLEANUP(line_sums_deinit) struct line_sums sums = {0};

    VECTOR_EACH (series, &breakdown->history.resident)
        if (series->kind == RESIDENT_PINNED && strcmp(series->name, free_space->heap->name) == 0)
            line_sums_add(&sums, analysis, series->stack_id,
                          resident_at(series, free_space->sample->ms).resident_bytes);
    struct line_sum largest = line_sums_find_largest(&sums);
    return largest.bytes >= free_space->bytes / PIN_SHARE ? largest.stack_id : 0;
}

/* The last sample may have caught a moment at which the memory was in use. So the one before it is chosen instead if
 * both of the previous two have more that is free. */
static const struct memory_row *choose_sample(const struct rss_breakdown *breakdown, const struct heap_row *heap)
{
    const struct memory_row *last = breakdown->last;

    if (last - breakdown->history.samples.items < 2 || last[-2].ms < breakdown->clock.span.start_ms)
        return last;
    uint64_t before = MIN(free_space_measure(breakdown, heap, last - 1), free_space_measure(breakdown, heap, last - 2));
    return before > free_space_measure(breakdown, heap, last) ? last - 1 : last;
}

/* Until when the heap stayed as it was at a sample: with as many live blocks, and with most of its free memory. */
static int64_t find_end_of_rest(const struct rss_breakdown *breakdown, const struct heap_row *heap,
                                const struct timeline *points, const struct memory_row *sample)
{
    const struct memory_row *final = &breakdown->history.samples.items[breakdown->history.samples.count - 1];
    uint64_t bytes = free_space_measure(breakdown, heap, sample);
    uint64_t live_bytes = find_live_bytes(points, sample->ms);
    const struct memory_row *later = sample;

    while (later < final && free_space_measure(breakdown, heap, later) >= bytes / 2)
        later++;
    VECTOR_EACH (point, points)
        if (point->ms > sample->ms && point->live_bytes + LEAST_BUSY_SWING < live_bytes)
            return MIN(point->ms, later->ms);
    return later->ms;
}

/* A program that frees much and then does little looks as if it were tearing down, but a tear-down does not rest for
 * long. If there is such a rest, this moves `free_space` to its first sample and returns when it ended; otherwise 0. */
static int64_t find_late_rest(struct free_space *free_space, const struct rss_breakdown *breakdown,
                              const struct timeline *points)
{
    const struct memory_row *end = breakdown->history.samples.items + breakdown->history.samples.count;
    struct span span = {breakdown->clock.span.start_ms, MIN(breakdown->clock.span.end_ms, breakdown->finished_ms)};
    int64_t checked_ms = 0;

    for (const struct memory_row *sample = breakdown->last + 1; sample < end && sample->ms < span.end_ms; sample++) {
        uint64_t bytes = free_space_measure(breakdown, free_space->heap, sample);

        if (sample->ms < checked_ms || bytes < MAX(LEAST_WASTE, free_space->bytes))
            continue;
        checked_ms = MIN(find_end_of_rest(breakdown, free_space->heap, points, sample), span.end_ms);
        if (checked_ms - sample->ms >= MAX(LEAST_REST_MS, (sample->ms - span.start_ms) / REST_SHARE)) {
            free_space->sample = sample;
            free_space->bytes = bytes;
            return checked_ms;
        }
    }
    return 0;
}

static bool may_be_wasteful(const struct free_space *free_space, const struct rss_breakdown *breakdown)
{
    VECTOR_EACH (sample, &breakdown->history.samples)
        if (sample >= free_space->sample && free_space_measure(breakdown, free_space->heap, sample) >= LEAST_WASTE)
            return true;
    return false;
}

static bool judge_free_space(struct free_space *free_space, struct analysis *analysis,
                             const struct rss_breakdown *breakdown, struct error *error)
{
    AUTO_FREE_VECTOR struct timeline timeline = {0};
    AUTO_FREE_VECTOR struct timeline points = {0};

    if (!timeline_load(&timeline, analysis->recording, breakdown->process, error))
        return false;
    VECTOR_EACH (point, &timeline)
        if (point->heap == free_space->heap->name)
            *VECTOR_ADD(&points) = *point;
    int64_t rested_ms = find_late_rest(free_space, breakdown, &points);
    free_space->live_bytes = find_live_bytes(&points, free_space->sample->ms);
    free_space->is_wasteful = is_wasteful(free_space, breakdown, &points, MAX(rested_ms, free_space->sample->ms));
    free_space->stack_id = find_pin(free_space, analysis, breakdown);
    return true;
}

bool free_spaces_find(struct free_spaces *free_spaces, struct analysis *analysis, const struct rss_breakdown *breakdown,
                      struct error *error)
{
    if (!breakdown->last)
        return true;
    VECTOR_EACH (heap, &breakdown->process->heaps) {
        struct free_space free_space = {
            .heap = heap, .is_pool = !is_allocator(heap), .sample = choose_sample(breakdown, heap)};

        free_space.bytes = free_space_measure(breakdown, heap, free_space.sample);
        if (may_be_wasteful(&free_space, breakdown) && !judge_free_space(&free_space, analysis, breakdown, error))
            return false;
        free_space.most =
            MAX(free_space.bytes, free_space.is_pool ? 0 : free_space_measure(breakdown, heap, breakdown->most_free));
        if (free_space.most < LEAST_LISTED_BYTES)
            continue;
        if (!name_allocator(&free_space, analysis, breakdown, error))
            return false;
        *VECTOR_ADD(free_spaces) = free_space;
    }
    return true;
}

void free_spaces_deinit(struct free_spaces *free_spaces)
{
    VECTOR_EACH (free_space, free_spaces)
        free(free_space->name);
    VECTOR_FREE(free_spaces);
}

const char *free_space_name_hidden_allocator(const char *module)
{
    static const char *const known[][2] = {{"libarrow.so*", "Arrow's allocator"}, {"*polars*.so", "Polars' allocator"}};

    for (size_t index = 0; module && index < ARRAY_LENGTH(known); index++)
        if (fnmatch(known[index][0], module, 0) == 0)
            return known[index][1];
    return NULL;
}
