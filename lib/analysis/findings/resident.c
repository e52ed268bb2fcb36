#include "analysis/findings/resident.h"

#include "analysis/findings/advice.h"
#include "analysis/line_sums.h"
#include "analysis/rss/resident.h"
#include "base/constants.h"
#include "base/text.h"
#include "base/units.h"

enum {
    LEAST_RISE = 16 << 20,      /* a smaller rise is never a finding */
    LEAST_COPIED = 24 << 20,    /* the same for pages that are copied on write */
    LEAST_ENDED_THREADS = 64,   /* that were never joined */
    LEAST_LIVING_THREADS = 256, /* more than a pool of threads usually has */
    LEAST_SEGMENTS = 32,        /* more than a queue of batches usually has */
    FULL_SHARE = 16,            /* a block with less than this share untouched is full */
    FREED_FACTOR = 3,           /* blocks are gone if they were this many times all that their heap now holds */
    LEAST_FILLING_MS = 1000,    /* a block that is full sooner was filled in one go */
};

/* A rise that takes less of the process's work than this is set-up. */
static const double least_work_share = 0.25;

struct search {
    struct finding_list *list;
    struct analysis *analysis;
    const struct rss_breakdown *breakdown;
    size_t first;                    /* the index of the first finding that this search has added */
    struct sampled_amount *amounts;  /* scratch space, with an item for each sample */
    uint64_t listed[RESIDENT_KINDS]; /* by kind: the bytes that are already in findings */
};

/* Judges the trend of a series, using only the samples from `from_ms` on. */
static struct trend judge_series(const struct search *search, const struct resident_series *series, int64_t from_ms)
{
    size_t count = 0;

    VECTOR_EACH (sample, &search->breakdown->history.samples)
        if (sample->ms >= from_ms)
            search->amounts[count++] =
                (struct sampled_amount){sample->ms, resident_at(series, sample->ms).resident_bytes};
    return rss_breakdown_judge(search->breakdown, search->amounts, count);
}

static bool is_long_rise(const struct trend *trend, uint64_t least_bytes)
{
    return trend_rose(trend) && trend->gained >= least_bytes && trend->work_share >= least_work_share;
}

static bool is_lasting_rise(const struct trend *trend, uint64_t least_bytes)
{
    return trend->kind == TREND_GROWING ? trend->gained >= least_bytes : is_long_rise(trend, least_bytes);
}

static struct finding *add_rise(struct search *search, enum finding_kind kind, uint64_t bytes,
                                const struct trend *trend, uint32_t stack_id)
{
    struct finding *finding = finding_add(search->list, kind, search->breakdown->process, bytes);

    finding_locate(finding, search->analysis, stack_id);
    if (trend_rose(trend)) {
        finding->is_rising = trend->kind == TREND_GROWING;
        finding->bytes_per_second = trend->bytes_per_second;
        finding->from_ms = trend->from_ms;
        finding->to_ms = trend->to_ms;
    }
    return finding;
}

/* Whether a finding is about this process's blocks on the user's line of `stack_id`. */
static bool is_blocks_of_line(const struct search *search, const struct finding *finding, uint32_t stack_id)
{
    struct attribution *attribution = search->analysis->attribution;

    return finding->process == search->breakdown->process && finding_is_of_blocks(finding) && finding->stack_id &&
           stack_id && stack_id < search->analysis->stacks.nodes.count &&
           attribution_find_user_line(attribution, finding->stack_id).site_id ==
               attribution_find_user_line(attribution, stack_id).site_id;
}

static const struct finding *find_blocks_of_line(const struct search *search, uint32_t stack_id)
{
    for (size_t index = 0; index < search->first; index++)
        if (is_blocks_of_line(search, &search->list->items[index], stack_id))
            return &search->list->items[index];
    return NULL;
}

/* Removes one of the findings from before this search, and returns its bytes. */
static uint64_t take_finding(struct search *search, struct finding *finding)
{
    uint64_t bytes = finding->bytes;

    finding_remove(search->list, finding);
    search->first--;
    return bytes;
}

/* The blocks that a line allocates for each thread or segment have the same cause as those. Returns their bytes. */
static uint64_t take_blocks_of_line(struct search *search, uint32_t stack_id)
{
    uint64_t bytes = 0;

    for (size_t end = search->first; end > 0; end--)
        if (is_blocks_of_line(search, &search->list->items[end - 1], stack_id))
            bytes += take_finding(search, &search->list->items[end - 1]);
    return bytes;
}

/* The point before the tear-down at which most was resident. */
static const struct resident_point *find_fullest(const struct search *search, const struct resident_series *series)
{
    const struct resident_point *fullest = series->points.items;

    VECTOR_EACH (point, &series->points)
        if (point->ms <= search->breakdown->last->ms && point->resident_bytes > fullest->resident_bytes)
            fullest = point;
    return fullest;
}

static void describe_hidden_allocator(struct finding *finding, const char *name)
{
    /* The line that happened to make the reserve says nothing about whose blocks fill it. */
    finding->line = (struct frame){0};
    finding->is_inferred = false;
    finding->kind = FINDING_UNEXPLAINED;
    finding->what = text_copy(name);
    finding->headline = text_format("is held by %s, in use or free", name);
    finding_advise(finding, "The allocator in %s has no symbols, so its blocks cannot be seen.", finding->module);
    if (text_starts_with(name, "Arrow"))
        finding_advise(finding,
                       "Set ARROW_DEFAULT_MEMORY_POOL=system: that gives free memory back, and a new recording "
                       "then shows which line keeps the rest.");
    else
        finding_advise(finding, "Look for results of that library that the program keeps.");
}

static void describe_filling(struct finding *finding, const struct resident_series *series, struct resident_point held,
                             bool are_mappings)
{
    const char *noun = are_mappings ? "mapping" : "block";
    uint64_t left = bytes_beyond(held.bytes, held.resident_bytes);

    finding->suppressible_stack_id = finding->stack_id;
    if (series->kind == RESIDENT_GLOBALS)
        finding->what = text_format("the globals of %s", series->name);
    else if (held.blocks == 1)
        finding->what = text_format("one %s of %s", noun, size_format(held.bytes).text);
    else
        finding->what =
            text_format("%s %ss of %s in all", count_format(held.blocks).text, noun, size_format(held.bytes).text);
    finding->headline = text_format("of %s that was allocated once has been filled", size_format(held.bytes).text);
    finding_advise(finding, "Nothing leaks: the system supplies each page only when it is first written.");
    if (finding_rate(finding) && left / finding_rate(finding))
        finding_advise(finding, "It will stop at %s, after about %s more at this rate.", size_format(held.bytes).text,
                       duration_format((int64_t)MIN(left / finding_rate(finding), INT32_MAX) * MS_PER_SECOND).text);
    else
        finding_advise(finding, "It will stop at %s.", size_format(held.bytes).text);
    finding_advise(finding, "If that is too much, make it smaller.");
}

/* Looks for memory that was allocated once and is being filled. Only the time in which its size stood still counts,
 * since memory that rises along with its size is a finding of blocks. */
static void add_filling(struct search *search, const struct resident_series *series)
{
    const struct resident_point *fullest = find_fullest(search, series);
    const struct resident_point *first = fullest;

    if (fullest->resident_bytes < LEAST_RISE)
        return;
    while (first > series->points.items && first[-1].bytes == fullest->bytes)
        first--;
    struct trend trend = judge_series(search, series, first->ms);
    struct resident_point held = resident_at(series, trend.held_ms);
    bool is_full = held.resident_bytes >= held.bytes - held.bytes / FULL_SHARE;
    bool is_slow = trend.kind == TREND_GROWING && trend.to_ms - trend.from_ms >= LEAST_FILLING_MS;
    const struct finding *blocks = find_blocks_of_line(search, series->stack_id);

    if (!is_long_rise(&trend, LEAST_RISE) || (is_full && !is_slow) || (blocks && !blocks->is_trivial))
        return;
    struct finding *finding = add_rise(search, FINDING_FILLING, held.resident_bytes, &trend, series->stack_id);
    const struct heap_row *heap =
        series->kind == RESIDENT_BLOCKS ? process_find_heap(finding->process, series->name) : NULL;
    bool are_mappings = heap && heap->traits.holds_ranges;
    finding->heap = heap ? heap->name : NULL;
    const char *hidden = are_mappings ? free_space_name_hidden_allocator(finding->module) : NULL;
    if (hidden)
        describe_hidden_allocator(finding, hidden);
    else
        describe_filling(finding, series, held, are_mappings);
}

/* A program may start all its threads and only then join them, so ended threads must be seen at two samples. Running
 * threads must keep growing, since a pool of threads stops. */
static bool do_threads_pile_up(const struct search *search, const struct resident_series *series,
                               const struct trend *trend)
{
    const struct memory_history *history = &search->breakdown->history;
    const struct memory_row *final = &history->samples.items[history->samples.count - 1];

    if (series->kind == RESIDENT_THREADS)
        return trend->kind == TREND_GROWING &&
               (resident_at(series, trend->held_ms).blocks >= LEAST_LIVING_THREADS || trend->gained >= LEAST_RISE);
    if (trend->gained >= LEAST_RISE && trend_rose(trend))
        return true;
    return final > history->samples.items && resident_at(series, final[-1].ms).blocks &&
           resident_at(series, final->ms).blocks >= MAX(resident_at(series, final[-1].ms).blocks, LEAST_ENDED_THREADS);
}

/* A runtime may allocate a block for each thread as it starts, before any of the user's code. Returns their bytes. */
static uint64_t take_blocks_of_threads(struct search *search, uint64_t threads)
{
    uint64_t bytes = 0;

    for (size_t end = search->first; end > 0; end--) {
        struct finding *finding = &search->list->items[end - 1];

        if (finding->process == search->breakdown->process && finding->kind == FINDING_GROWING && !finding->line.file &&
            finding->blocks >= threads - threads / 4 && finding->blocks <= threads + threads / 4)
            bytes += take_finding(search, finding);
    }
    return bytes;
}

static void add_threads(struct search *search, const struct resident_series *series)
{
    struct trend trend = judge_series(search, series, 0);
    bool have_ended = series->kind == RESIDENT_ENDED_THREADS;
    struct resident_point held = resident_at(series, trend_rose(&trend) ? trend.held_ms : search->breakdown->last->ms);

    if (!held.blocks || !do_threads_pile_up(search, series, &trend))
        return;
    uint64_t bytes = held.resident_bytes + take_blocks_of_line(search, series->stack_id);
    bytes += take_blocks_of_threads(search, held.blocks);
    struct finding *finding = add_rise(search, FINDING_STACKS, bytes, &trend, series->stack_id);
    /* A thread is known by the TLS that the loader allocates for it, and built-in suppressions match the loader. */
    finding->suppressible_stack_id =
        attribution_find_user_line(search->analysis->attribution, finding->stack_id).position.node;
    search->listed[RESIDENT_THREADS] += held.resident_bytes;
    finding->module = NULL;
    finding->what = text_copy("thread stacks");
    finding->headline = text_format("is in the stacks of %s threads that %s", count_format(held.blocks).text,
                                    have_ended ? "ended and were never joined" : "have not ended");
    if (have_ended)
        finding_advise(finding, "Join each thread that this line creates, or detach it with pthread_detach.");
    else
        finding_advise(finding, "This line starts threads faster than they end. Make each one end, for example by "
                                "shutting down the pool or client that owns it, or reuse one pool of threads.");
}

static void advise_on_segments(struct finding *finding, enum segment_kind kind)
{
    if (kind == SEGMENT_NAMED) {
        finding->headline = text_copy("of shared memory was unmapped but never unlinked");
        finding_advise(finding, "Call %s on each segment once its last user is done with it.",
                       finding->line.python ? "unlink(), as well as close()," : "shm_unlink");
    } else if (kind == SEGMENT_OPEN) {
        finding->headline = text_copy("of shared memory was unmapped but never closed");
        finding_advise(finding, "Close each segment's file descriptor once it is no longer needed.");
    } else {
        finding->headline = text_copy("of System V shared memory was detached but never removed");
        finding_advise(finding, "Call shmctl with IPC_RMID on each segment that shmget makes; 'ipcs -m' lists them.");
    }
    finding_advise(finding, "This is in no process's resident memory, but it counts towards a container's limit.");
}

static void add_segments(struct search *search, const struct resident_series *series)
{
    struct trend trend = judge_series(search, series, 0);
    struct resident_point held = resident_at(series, trend.held_ms);

    if (!is_lasting_rise(&trend, LEAST_RISE) || (held.blocks < LEAST_SEGMENTS && trend.kind != TREND_GROWING))
        return;
    uint64_t bytes = held.resident_bytes + take_blocks_of_line(search, series->stack_id);
    struct finding *finding = add_rise(search, FINDING_SHARED, bytes, &trend, series->stack_id);
    finding->suppressible_stack_id = finding->stack_id;
    finding->what = text_format("%s shared-memory segment%s", count_format(held.blocks).text, plural(held.blocks));
    advise_on_segments(finding, series->segment);
}

static const struct process *find_parent(const struct search *search)
{
    const struct process *child = search->breakdown->process;
    const struct process *parent = NULL;

    VECTOR_EACH (process, &search->analysis->recording->processes)
        if (process->row.pid == child->row.parent_pid && process->row.started_ms <= child->row.started_ms &&
            (!process->row.host || !child->row.host || strcmp(process->row.host, child->row.host) == 0))
            parent = process;
    return parent;
}

/* A few mappings that fill up are not a finding in a worker: reading what its parent shared takes no new memory. */
static void add_mapped_shared(struct search *search, const struct resident_series *series)
{
    struct trend trend = judge_series(search, series, 0);
    struct resident_point held = resident_at(series, trend.held_ms);
    bool are_many = held.blocks >= LEAST_SEGMENTS;

    search->listed[RESIDENT_SHARED] += trend.gained;
    if (are_many ? !is_lasting_rise(&trend, LEAST_RISE)
                 : trend.kind != TREND_GROWING || !is_long_rise(&trend, LEAST_RISE) || find_parent(search))
        return;
    uint64_t bytes = held.resident_bytes + take_blocks_of_line(search, series->stack_id);
    struct finding *finding = add_rise(search, FINDING_SHARED, bytes, &trend, series->stack_id);
    finding->suppressible_stack_id = finding->stack_id;
    finding->what = text_format("%s mapping%s of shared memory", count_format(held.blocks).text, plural(held.blocks));
    finding->headline = text_copy("of shared memory has piled up");
    if (held.bytes == resident_at(series, trend.from_ms + (trend.to_ms - trend.from_ms) / 2).bytes)
        finding_advise(finding, "Its pages are still being touched. It will stop at %s.", size_format(held.bytes).text);
    else if (finding->line.python)
        finding_advise(finding, "Something keeps what this line maps or receives, such as a DataLoader's batches. Drop "
                                "each one, and keep a copy of only what is needed.");
    else
        finding_advise(finding, "Unmap each segment once it is no longer needed.");
}

static void add_series(struct search *search, const struct resident_series *series)
{
    if (series->kind == RESIDENT_BLOCKS || series->kind == RESIDENT_GLOBALS)
        add_filling(search, series);
    else if (series->kind == RESIDENT_THREADS || series->kind == RESIDENT_ENDED_THREADS)
        add_threads(search, series);
    else if (series->kind == RESIDENT_SHARED)
        add_mapped_shared(search, series);
    else if (series->kind == RESIDENT_SEGMENTS)
        add_segments(search, series);
}

/* A heap's own figure for a sample may be from just after it. That misleads when the sample is from the wait for the
 * last snapshot, just before the tear-down frees everything. The sample itself says whether live memory has fallen. */
static bool is_still_live(const struct search *search, const struct memory_row *sample, uint64_t bytes)
{
    uint64_t live_bytes = sample->parts[PART_HEAP_LIVE];

    VECTOR_EACH (earlier, &search->breakdown->history.samples)
        if (earlier->ms < sample->ms && earlier->parts[PART_HEAP_LIVE] > live_bytes + bytes / FREED_FACTOR)
            return false;
    return live_bytes >= bytes;
}

/* Blocks that piled up and were then freed are the same memory that is now kept free, so their findings are dropped. */
static void drop_freed_blocks(struct search *search, const struct free_space *free_space)
{
    for (size_t end = search->first; end > 0; end--) {
        struct finding *finding = &search->list->items[end - 1];
        bool piled_up = finding->kind == FINDING_GROWING || finding->kind == FINDING_GREW;

        if (piled_up && finding->process == search->breakdown->process && finding->heap == free_space->heap->name &&
            finding->to_ms <= free_space->sample->ms && finding->bytes / FREED_FACTOR > free_space->live_bytes &&
            finding->bytes / 2 < free_space->bytes + free_space->live_bytes &&
            !is_still_live(search, free_space->sample, finding->bytes))
            take_finding(search, finding);
    }
}

/* The last of the `amounts` before the window. Within a window, only what was gained since then counts. */
static uint64_t measure_before_window(const struct search *search, size_t count)
{
    uint64_t bytes = 0;

    for (size_t index = 0; index < count && search->amounts[index].ms < search->breakdown->clock.span.start_ms; index++)
        bytes = search->amounts[index].bytes;
    return bytes;
}

static bool add_free(struct search *search, const struct free_space *free_space, struct error *error)
{
    const struct rss_breakdown *breakdown = search->breakdown;
    struct line_sum freed = {0};
    size_t count = 0;

    if (!free_space->stack_id &&
        !line_sums_find_at_peak(&freed, search->analysis, breakdown->process, free_space->heap, true, error))
        return false;
    VECTOR_EACH (sample, &breakdown->history.samples)
        search->amounts[count++] =
            (struct sampled_amount){sample->ms, free_space_measure(breakdown, free_space->heap, sample)};
    struct trend trend = rss_breakdown_judge(breakdown, search->amounts, count);
    uint64_t bytes = bytes_beyond(free_space->bytes, measure_before_window(search, count));
    if (bytes < LEAST_RISE)
        return true;
    drop_freed_blocks(search, free_space);
    struct finding *finding = add_rise(search, free_space->is_pool ? FINDING_POOL_FREE : FINDING_ALLOCATOR_FREE, bytes,
                                       &trend, free_space->stack_id ? free_space->stack_id : freed.stack_id);
    finding->heap = free_space->heap->name;
    finding->module = NULL;
    finding->what = text_copy(free_space->name);
    finding->headline = text_format("is free, but kept by %s", free_space->name);
    if (free_space->stack_id)
        finding_advise(finding, "This line's blocks lie scattered through the free memory, and pin it.");
    else if (freed.stack_id)
        finding_advise(finding, "This is no leak: the line allocated most of it, and it has been freed since.");
    size_t known = finding->advice.count;
    if (!advice_add_for_free_space(finding, search->analysis, breakdown, free_space, error))
        return false;
    if (finding->advice.count == known)
        finding_advise(finding, "It will be used again for new blocks. To keep less, hold fewer blocks at one time.");
    return true;
}

/* The line that made most of the parent's Python objects, if those are enough to be what was copied. */
static bool find_copied_objects(const struct search *search, uint64_t bytes, uint32_t *stack_id, struct error *error)
{
    const struct process *parent = find_parent(search);
    struct line_sum objects = {0};

    if (!parent)
        return true;
    VECTOR_EACH (heap, &parent->heaps)
        if (heap->traits.holds_python_objects &&
            !line_sums_find_at_peak(&objects, search->analysis, parent, heap, false, error))
            return false;
    *stack_id = objects.bytes >= bytes / 3 ? objects.stack_id : 0;
    return true;
}

/* The bytes copied after the first quarter of the rise. A new worker copies much at once anyway, as it fills the free
 * memory in the heap that it inherited. */
static uint64_t count_late_copies(const struct rss_breakdown *breakdown, const struct trend *trend)
{
    int64_t settled_ms = trend->from_ms + (trend->to_ms - trend->from_ms) / 4;
    uint64_t early = 0;

    VECTOR_EACH (sample, &breakdown->history.samples)
        if (sample->ms <= settled_ms)
            early = MAX(early, sample->parts[PART_COPY_ON_WRITE]);
    return bytes_beyond(trend->bytes, early);
}

static bool add_copy_on_write(struct search *search, struct error *error)
{
    const struct trend *trend = &search->breakdown->trends[PART_COPY_ON_WRITE];
    uint32_t stack_id = 0;

    if (!is_long_rise(trend, LEAST_COPIED) || count_late_copies(search->breakdown, trend) < LEAST_COPIED / 2)
        return true;
    if (!find_copied_objects(search, trend->bytes, &stack_id, error))
        return false;
    struct finding *finding = add_rise(search, FINDING_COPY_ON_WRITE, trend->bytes, trend, stack_id);
    finding->module = NULL;
    finding->what = text_copy("pages inherited from the parent process");
    finding->headline = text_copy("that was shared with the parent process has been copied");
    if (analysis_has_interpreter(search->analysis, search->breakdown->process)) {
        finding_advise(finding,
                       "Even reading a Python object writes its reference count, so each worker copies the "
                       "pages of the objects that it reads%s.",
                       stack_id ? ", and this line made most" : "");
        finding_advise(finding, "Keep the data in one NumPy array, Arrow table or bytes object, not in a list or dict "
                                "of many objects.");
    } else {
        finding_advise(finding, "A page is copied when either process writes to it. Keep what is written apart from "
                                "what is only read, or map it with MAP_SHARED before the fork.");
    }
    return true;
}

/* The findings for parts of resident memory that rose with no series to name a line. */
static const struct part_wording {
    enum finding_kind kind;
    const char *what;
    const char *headline;
    const char *advice;
} part_wordings[MEMORY_PARTS] = {
    [PART_UNEXPLAINED] = {FINDING_UNEXPLAINED, "mappings that no call to libc made", "of unknown origin has piled up",
                          "Some code maps memory by a system call of its own, as Go's runtime and some allocators do. "
                          "'memtrack rss' has the addresses, and 'strace -k -e mmap' shows who maps them."},
    [PART_EARLIER] = {FINDING_UNEXPLAINED, "memory from before the attach",
                      "has been filled in memory that was allocated before the attach",
                      "A large buffer, or an allocator's reserve, is still being touched. To see which line made it, "
                      "start the program under 'memtrackd run'."},
    [PART_STACKS] = {FINDING_STACKS, "thread stacks", "has piled up in the stacks of threads",
                     "Look for threads that never end or are never joined, and for unbounded recursion."},
    [PART_SHARED] = {FINDING_SHARED, "mappings of shared memory", "of shared memory has piled up",
                     "Look for System V segments that are never detached, or for files in a tmpfs that stay mapped."},
};

/* Adds a finding for what rose in a part beyond the `listed` bytes, unless that is little. */
static void add_part(struct search *search, enum memory_part part, uint64_t listed)
{
    const struct trend *trend = &search->breakdown->trends[part];
    const struct part_wording *wording = &part_wordings[part];

    if (!is_lasting_rise(trend, listed + LEAST_RISE) || trend->gained < 2 * listed)
        return;
    struct finding *finding = add_rise(search, wording->kind, trend->gained - listed, trend, 0);
    finding->what = text_copy(wording->what);
    finding->headline = text_copy(wording->headline);
    finding_advise(finding, "%s", wording->advice);
}

static void add_other_parts(struct search *search)
{
    const struct rss_breakdown *breakdown = search->breakdown;

    add_part(search, PART_UNEXPLAINED, 0);
    if (breakdown->process->row.origin == STARTED_BY_ATTACH)
        add_part(search, PART_EARLIER, 0);
    if (breakdown->trends[PART_STACKS].kind == TREND_GROWING)
        add_part(search, PART_STACKS, search->listed[RESIDENT_THREADS]);
    if (breakdown->trends[PART_SHARED].kind == TREND_GROWING && !find_parent(search))
        add_part(search, PART_SHARED, search->listed[RESIDENT_SHARED]);
}

static bool passes_filter(struct analysis *analysis, const struct finding *finding)
{
    const struct filter *filter = &analysis->filter;

    if (filter->heap && !text_is_same(finding->heap, filter->heap))
        return false;
    return !filter_selects_stacks(filter) ||
           (finding->stack_id && analysis_has_stack(analysis, finding->stack_id, NULL));
}

bool findings_add_resident(struct finding_list *list, struct analysis *analysis, const struct rss_breakdown *breakdown,
                           struct error *error)
{
    AUTO_FREE struct sampled_amount *amounts = memory_allocate(breakdown->history.samples.count, sizeof *amounts);
    CLEANUP(free_spaces_deinit) struct free_spaces free_spaces = {0};
    struct search search = {list, analysis, breakdown, list->count, amounts, {0}};

    if (!breakdown->last)
        return true;
    VECTOR_EACH (series, &breakdown->history.resident)
        add_series(&search, series);
    add_other_parts(&search);
    if (!add_copy_on_write(&search, error) || !free_spaces_find(&free_spaces, analysis, breakdown, error))
        return false;
    VECTOR_EACH (free_space, &free_spaces)
        if (free_space->is_wasteful && !add_free(&search, free_space, error))
            return false;
    for (size_t end = list->count; end > search.first; end--)
        if (!passes_filter(analysis, &list->items[end - 1]))
            finding_remove(list, &list->items[end - 1]);
    return true;
}
