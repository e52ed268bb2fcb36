#include "analysis/keepers.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "analysis/line_sums.h"
#include "analysis/resident.h"

enum {
    SMALLEST_KEEPER = 1 << 20,
    LEAST_WASTE = 32 << 20,
    OVERHEAD_PER_BLOCK = 16, /* a header and padding, which are the block's own cost */
    /* Memory that has been filled this many times is the program's working space, and more of it must lie unused. */
    REUSES = 3,
    WASTE_SHARE = 8, /* of the process's private memory */
    REUSED_WASTE_SHARE = 3,
    RECENT_SHARE = 10, /* of the time */
    REUSED_RECENT_SHARE = 3,
    BUSY_SHARE = 4, /* memory counts as used if it was for this share of the recent time */
    PIN_SHARE = 8,  /* a line that pins less is not named for it */
};

static uint64_t subtract(uint64_t amount, uint64_t bytes)
{
    return amount - MIN(amount, bytes);
}

static bool is_allocator(const struct heap_row *heap)
{
    return strcmp(heap->kind, "allocator") == 0;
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
    static const char *const known[][2] = {{"python", "Python's pymalloc"},
                                           {"mkl", "MKL's pool"},
                                           {"onnxruntime", "ONNX Runtime's arena"},
                                           {"openblas", "OpenBLAS's pool"}};

    for (size_t index = 0; index < ARRAY_LENGTH(known); index++)
        if (strcmp(heap, known[index][0]) == 0)
            return text_copy(known[index][1]);
    return text_format("the pool %s", heap);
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

/* The most that the heap held for a fair share of the time since `from_ms`. A point has what was held up to it. */
static uint64_t find_usual_bytes(const struct timeline *points, int64_t from_ms, int64_t to_ms)
{
    VECTOR(struct holding) holdings = {0};
    int64_t previous_ms = from_ms;
    int64_t left_ms = (to_ms - from_ms) / BUSY_SHARE;
    uint64_t bytes = 0;

    VECTOR_EACH (point, points) {
        int64_t end_ms = MIN(point->ms, to_ms);

        if (end_ms > previous_ms)
            *VECTOR_ADD(&holdings) = (struct holding){end_ms - previous_ms, point->live_bytes};
        previous_ms = MAX(previous_ms, end_ms);
    }
    if (holdings.count)
        qsort(holdings.items, holdings.count, sizeof *holdings.items, compare_holdings);
    VECTOR_EACH (holding, &holdings) {
        left_ms -= holding->length_ms;
        if (left_ms < 0) {
            bytes = holding->bytes;
            break;
        }
    }
    VECTOR_FREE(&holdings);
    return bytes;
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

static bool is_wasteful(const struct keeper *keeper, const struct footprint *footprint, const struct timeline *timeline)
{
    const struct memory_row *last = footprint->last;
    const uint64_t *parts = last->parts;
    CLEANUP(timeline_deinit) struct timeline points = {0};
    const struct timeline_row *then = NULL;

    VECTOR_EACH (point, timeline)
        if (point->heap == keeper->heap->name && (!then || then->ms < last->ms)) {
            *VECTOR_ADD(&points) = *point;
            then = point;
        }
    if (!then)
        return false;
    /* The point after the sample may already be part of the tear-down, and the one before may be part of a surge. */
    uint64_t live_bytes = points.count > 1 ? MIN(then->live_bytes, points.items[points.count - 2].live_bytes) : 0;
    bool is_reused = count_uses(&points, live_bytes, keeper->bytes) >= REUSES;
    int64_t life_ms = last->ms - footprint->activity.span.start_ms;
    int64_t from_ms = last->ms - life_ms / (is_reused ? REUSED_RECENT_SHARE : RECENT_SHARE);
    uint64_t used = subtract(find_usual_bytes(&points, from_ms, last->ms), live_bytes);
    uint64_t overhead = OVERHEAD_PER_BLOCK * find_free(footprint, keeper->heap, last->ms).blocks;
    uint64_t private_bytes = subtract(last->rss, parts[PART_FILE] + parts[PART_SHARED] + parts[PART_MEMTRACK]);

    return subtract(keeper->bytes, used + overhead) >=
           MAX(LEAST_WASTE, private_bytes / (is_reused ? REUSED_WASTE_SHARE : WASTE_SHARE));
}

static uint32_t find_pin(const struct keeper *keeper, struct analysis *analysis, const struct footprint *footprint)
{
    CLEANUP(line_sums_deinit) struct line_sums sums = {0};

    VECTOR_EACH (series, &footprint->history.resident)
        if (series->kind == RESIDENT_PINNED && strcmp(series->name, keeper->heap->name) == 0)
            line_sums_add(&sums, analysis, series->stack_id, resident_at(series, footprint->last->ms).resident_bytes);
    struct line_sum largest = line_sums_find_largest(&sums);
    return largest.bytes >= keeper->bytes / PIN_SHARE ? largest.stack_id : 0;
}

bool keepers_find(struct keepers *keepers, struct analysis *analysis, const struct footprint *footprint,
                  struct error *error)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};

    if (!footprint->last)
        return true;
    VECTOR_EACH (heap, &footprint->process->heaps) {
        uint64_t bytes = keepers_measure(footprint, heap, footprint->last);
        uint64_t most = is_allocator(heap) ? MAX(bytes, keepers_measure(footprint, heap, footprint->idlest)) : bytes;

        if (most < SMALLEST_KEEPER)
            continue;
        struct keeper *keeper = VECTOR_ADD(keepers);
        *keeper = (struct keeper){.heap = heap, .is_pool = !is_allocator(heap), .bytes = bytes, .most = most};
        if (!name_keeper(keeper, analysis, footprint, error))
            return false;
        if (bytes < LEAST_WASTE)
            continue;
        if (!timeline.count && !timeline_load(&timeline, analysis->recording, footprint->process, error))
            return false;
        keeper->is_wasteful = is_wasteful(keeper, footprint, &timeline);
        keeper->stack_id = find_pin(keeper, analysis, footprint);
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
