/* There are three sources. The counter sets have each heap's own peak, and the levels have the ends of periods. The
 * events have every moment but are slow to read, so they are read only if the timeline shows the others wrong. */
#include "analysis/peak/peak_contents.h"

#include "store/tables/dropped_events.h"

enum {
    ERROR_SHARE = 16, /* an error of over this share of what the heaps held is worth reading the events */
    LEAST_ERROR = 1 << 20,
    MOST_QUICK_EVENTS = 1 << 22,
    NEAR_SHARE = 16, /* a heap within this share of its peak is about at its peak */
    LEAST_REPETITIONS = 4,
};

/* One counter set during the search. */
struct counter {
    struct counter_set_key key;
    bool counts;
    struct amount at_end;
    struct amount at_heap_peak;
    struct peak_share held;
};

struct search {
    const struct process *process;
    size_t stack_count;
    bool is_damaged;
    VECTOR(struct counter) counters; /* by counter set */
    uint64_t unbacked_pools;

    struct peak_span span;
    bool has_entered;
    uint64_t total; /* of the counters that count */
    uint64_t highest;
    int64_t highest_ms;
    uint64_t epoch;
    uint64_t *heap_bytes; /* this and `heap_peaks` are by heap, and are kept only while reading events */
    struct heap_peak *heap_peaks;
};

static void search_deinit(struct search *search)
{
    VECTOR_FREE(&search->counters);
    free(search->heap_bytes);
    free(search->heap_peaks);
}

static void add_counter(const struct counter_set *counter_set, void *context)
{
    struct search *search = context;

    search->is_damaged |= counter_set->key.stack_id >= search->stack_count;
    *VECTOR_ADD(&search->counters) =
        (struct counter){.key = counter_set->key,
                         .at_end = {counter_set->live_blocks, counter_set->live_bytes},
                         .at_heap_peak = {counter_set->peak_blocks, counter_set->peak_bytes}};
}

/* Decides which counter sets count towards the total. A pool that was never seen to take memory, such as one that
 * memtrack.h declares, lies inside blocks that count already. The pages of a mapped file are not the process's own. */
static void choose_counters(struct search *search)
{
    bool has_backing[UINT8_MAX + 1] = {false};
    AUTO_FREE bool *is_unbacked = memory_allocate(search->process->heaps.count, sizeof *is_unbacked);

    VECTOR_EACH (counter, &search->counters)
        has_backing[counter->key.pool] = true;
    VECTOR_EACH (heap, &search->process->heaps) {
        is_unbacked[heap->number] = heap->kind == HEAP_KIND_POOL && !has_backing[heap->number];
        if (is_unbacked[heap->number] && heap->number < sizeof search->unbacked_pools * CHAR_BIT)
            search->unbacked_pools |= UINT64_C(1) << heap->number;
    }
    VECTOR_EACH (counter, &search->counters)
        counter->counts = !counter->key.pool && !counter->key.of_file && !is_unbacked[counter->key.heap];
}

static bool search_start(struct search *search, struct analysis *analysis, const struct process *process,
                         struct peak_span span, struct error *error)
{
    *search = (struct search){.process = process,
                              .stack_count = analysis->stacks.nodes.count,
                              .span = span,
                              .heap_bytes = memory_allocate(process->heaps.count, sizeof *search->heap_bytes),
                              .heap_peaks = memory_allocate(process->heaps.count, sizeof *search->heap_peaks)};
    if (!recording_visit_counter_sets(analysis->recording, process, add_counter, search, error))
        return false;
    choose_counters(search);
    return !search->is_damaged || recording_report_damage(analysis->recording, error);
}

static void set_amount(struct search *search, struct counter *counter, struct amount amount)
{
    peak_share_save(&counter->held, search->epoch);
    if (counter->counts)
        search->total += amount.bytes - counter->held.now.bytes;
    counter->held.now = amount;
}

static void note_if_highest(struct search *search, int64_t ms)
{
    if (search->has_entered && search->total <= search->highest)
        return;
    search->has_entered = true;
    search->highest = search->total;
    search->highest_ms = MIN(MAX(ms, search->span.first_ms), search->span.last_ms);
    search->epoch++;
}

/* What is held as the span begins is its first high point. */
static void enter_span(struct search *search)
{
    if (search->has_entered)
        return;
    note_if_highest(search, search->span.first_ms);
    for (size_t heap = 0; heap < search->process->heaps.count; heap++)
        search->heap_peaks[heap] = (struct heap_peak){search->heap_bytes[heap], search->span.first_ms};
}

static bool apply_period(const struct period *period, void *context)
{
    struct search *search = context;

    if (period->start_ms > search->span.last_ms)
        return true;
    if (period->end_ms > search->span.first_ms)
        enter_span(search);
    /* Levels may reach the file ahead of their counter sets. */
    VECTOR_EACH (level, &period->levels)
        if (level->counter_set < search->counters.count)
            set_amount(search, &search->counters.items[level->counter_set],
                       (struct amount){level->blocks, level->bytes});
    if (search->has_entered)
        note_if_highest(search, period->end_ms - 1);
    return true;
}

static void apply_changes(const struct heap_change *changes, size_t count, void *context)
{
    struct search *search = context;

    for (const struct heap_change *change = changes; change < changes + count; change++) {
        struct counter *counter = &search->counters.items[change->counter_set];
        uint8_t heap = counter->key.heap;

        if (change->ms >= search->span.first_ms)
            enter_span(search);
        set_amount(search, counter,
                   (struct amount){counter->held.now.blocks + (uint64_t)(int64_t)change->blocks,
                                   counter->held.now.bytes + (uint64_t)change->bytes});
        search->heap_bytes[heap] += (uint64_t)change->bytes;
        if (!search->has_entered)
            continue;
        note_if_highest(search, change->ms);
        if (search->heap_bytes[heap] > search->heap_peaks[heap].bytes)
            search->heap_peaks[heap] = (struct heap_peak){search->heap_bytes[heap], change->ms};
    }
}

static bool search_events(struct search *search, struct analysis *analysis, struct error *error)
{
    search->has_entered = false;
    search->total = 0;
    VECTOR_EACH (counter, &search->counters)
        counter->held.now = (struct amount){0};
    if (!heap_changes_visit(&analysis->changes, analysis->recording, search->process,
                            MIN(search->span.last_ms, INT64_MAX - 1) + 1, apply_changes, search, error))
        return false;
    enter_span(search);
    return true;
}

/* The most that a heap held in a span. Each row of the timeline has the most since the row before it. */
static uint64_t find_most_in_timeline(const struct timeline *timeline, const struct heap_row *heap,
                                      struct peak_span span)
{
    uint64_t most = 0;
    uint64_t last = 0;

    VECTOR_EACH (row, timeline) {
        if (row->heap != heap->name)
            continue;
        last = row->live_bytes;
        if (row->ms >= span.first_ms)
            most = MAX(most, row->peak_bytes);
        if (row->ms > span.last_ms)
            break;
    }
    return MAX(most, last);
}

/* Whether the heap came back to about its peak again and again, as it does in each step of training. */
static bool has_repeated_peak(const struct timeline *timeline, const struct heap_row *heap)
{
    size_t count = 0;

    VECTOR_EACH (row, timeline)
        if (row->heap == heap->name && row->peak_bytes > row->live_bytes + heap->peak_bytes / NEAR_SHARE &&
            row->peak_bytes >= heap->peak_bytes - heap->peak_bytes / NEAR_SHARE)
            count++;
    return count >= LEAST_REPETITIONS;
}

struct accuracy {
    uint64_t bytes; /* what the heaps held, not counting mappings */
    uint64_t error; /* how far the blocks that were found are from the timeline */
};

/* Replaces a heap's blocks from the levels with those at its own peak, if those fit the timeline better. */
static struct accuracy mend_with_heap_peaks(struct search *search, const struct timeline *timeline)
{
    AUTO_FREE uint64_t *found = memory_allocate(search->process->heaps.count, sizeof *found);
    AUTO_FREE bool *uses_peak = memory_allocate(search->process->heaps.count, sizeof *uses_peak);
    struct accuracy accuracy = {0};
    uint64_t largest_in_span = 0;

    VECTOR_EACH (counter, &search->counters)
        found[counter->key.heap] += peak_share_save(&counter->held, search->epoch).bytes;
    VECTOR_EACH (heap, &search->process->heaps) {
        uint64_t most = find_most_in_timeline(timeline, heap, search->span);
        uint64_t error = absolute_difference(found[heap->number], most);
        bool is_in_span = heap->peak_ms >= search->span.first_ms && heap->peak_ms <= search->span.last_ms;
        bool is_mappings = heap->kind == HEAP_KIND_MAPPINGS;

        if (heap_is_pool_of_mappings(heap))
            continue;
        if (is_in_span) {
            uses_peak[heap->number] = true;
            error = 0;
        } else if (absolute_difference(heap->peak_bytes, most) < error && has_repeated_peak(timeline, heap)) {
            uses_peak[heap->number] = true;
            error = absolute_difference(heap->peak_bytes, most);
        }
        if (is_in_span && !is_mappings && heap->peak_bytes > largest_in_span) {
            largest_in_span = heap->peak_bytes;
            search->highest_ms = heap->peak_ms;
        }
        accuracy.bytes += is_mappings ? 0 : most;
        accuracy.error += error;
    }
    VECTOR_EACH (counter, &search->counters)
        if (uses_peak[counter->key.heap])
            counter->held.at_peak = counter->at_heap_peak;
    return accuracy;
}

static void add_to_contents(struct peak_contents *contents, const struct counter *counter, struct amount amount)
{
    if (counter->counts && amount.bytes)
        *VECTOR_ADD(&contents->counter_sets) = (struct held_counter_set){counter->key, amount.blocks, amount.bytes};
}

bool peak_contents_find(struct peak_contents *contents, struct analysis *analysis, const struct process *process,
                        const struct timeline *timeline, struct peak_span span, enum effort effort, struct error *error)
{
    CLEANUP(search_deinit) struct search search = {0};
    struct dropped_events dropped = {0};

    if (!search_start(&search, analysis, process, span, error) ||
        !dropped_events_load(&dropped, analysis->recording, process->row.id, error))
        return false;
    bool has_events = !dropped_events_affect(dropped, span.first_ms);
    /* A period or a row of the timeline may reach outside a window, so a window needs the events. */
    bool reads_events = has_events && analysis->filter.windowed;
    if (!reads_events) {
        if (!usage_levels_visit(analysis->recording, process->row.id, apply_period, &search, error))
            return false;
        enter_span(&search);
        struct accuracy accuracy = mend_with_heap_peaks(&search, timeline);
        bool is_wrong = accuracy.error > MAX(accuracy.bytes / ERROR_SHARE, LEAST_ERROR);
        reads_events = is_wrong && has_events && (effort == EFFORT_FULL || process->row.events <= MOST_QUICK_EVENTS);
        contents->is_approximate = is_wrong && !reads_events;
    }
    if (reads_events && !search_events(&search, analysis, error))
        return false;
    /* If the blocks stayed the same throughout the span, RSS rose as they were touched, and peaked at its end. */
    contents->ms =
        search.highest_ms == span.first_ms && search.total == search.highest ? span.last_ms : search.highest_ms;
    contents->unbacked_pools = search.unbacked_pools;
    VECTOR_EACH (counter, &search.counters)
        add_to_contents(contents, counter, peak_share_save(&counter->held, search.epoch));
    return true;
}

bool peak_contents_find_last(struct peak_contents *contents, struct analysis *analysis, const struct process *process,
                             struct error *error)
{
    CLEANUP(search_deinit) struct search search = {0};

    if (!search_start(&search, analysis, process, (struct peak_span){0}, error))
        return false;
    contents->ms = process->row.ended_ms;
    VECTOR_EACH (counter, &search.counters)
        add_to_contents(contents, counter, counter->at_end);
    return true;
}

void peak_contents_deinit(struct peak_contents *contents)
{
    VECTOR_FREE(&contents->counter_sets);
}

bool peak_contents_find_heap_peaks(struct heap_peak *peaks, struct analysis *analysis, const struct process *process,
                                   struct error *error)
{
    const struct filter *filter = &analysis->filter;
    CLEANUP(search_deinit) struct search search = {0};
    bool has_all = true;

    VECTOR_EACH (heap, &process->heaps) {
        peaks[heap->number] = (struct heap_peak){heap->peak_bytes, heap->peak_ms};
        has_all &= !heap->peak_bytes || filter_overlaps(filter, heap->peak_ms, heap->peak_ms);
    }
    if (has_all)
        return true;
    struct peak_span window = {MAX(filter->from_ms, process->row.started_ms), filter->to_ms - 1};
    if (!search_start(&search, analysis, process, window, error) || !search_events(&search, analysis, error))
        return false;
    memcpy(peaks, search.heap_peaks, process->heaps.count * sizeof *peaks);
    return true;
}
