#include "analysis/peak/process_peak.h"

#include "analysis/rss/resident.h"

enum {
    NEAR_PEAK_SHARE = 32,         /* RSS within this share of the peak counts as equal to it */
    SAMPLE_LAG_MS = 200,          /* the blocks in a sample may be this much older than its time */
    TIMELINE_STEP_MS = 10,        /* the time between rows of the timeline, at first */
    TIMELINE_ROWS_PER_AGE = 1000, /* later, that time is the process's age divided by this */
    MOST_FILLING_SAMPLES = 32,    /* if more samples saw blocks being filled, the last one missed little */
    RATE_MARGIN = 4, /* filling may be this much faster than was seen, as a busy machine runs it in bursts */
    FASTEST_RISE_PER_MS = 2 << 20, /* in bytes: about as fast as a thread can touch new pages */
};

/* A moment that may be the peak. */
struct candidate {
    struct peak_span span;
    uint64_t rss;
    uint64_t needed; /* `rss` less what allocators and pools kept free */
    uint64_t in_use; /* about how much of `rss` was in blocks and mappings */
    bool is_estimate;
    bool is_heap_peak;
};

struct evidence {
    const struct process *process;
    const struct filter *filter;
    struct memory_history history;
    struct oom_history oom_history;
    struct timeline timeline;
    int64_t end_ms;
    VECTOR(struct candidate) candidates;
};

static void evidence_deinit(struct evidence *evidence)
{
    memory_history_deinit(&evidence->history);
    oom_history_deinit(&evidence->oom_history);
    VECTOR_FREE(&evidence->timeline);
    VECTOR_FREE(&evidence->candidates);
}

static bool evidence_load(struct evidence *evidence, struct analysis *analysis, const struct process *process,
                          struct error *error)
{
    struct recording *recording = analysis->recording;

    evidence->process = process;
    evidence->filter = &analysis->filter;
    evidence->end_ms = analysis_end_ms(analysis, process);
    return memory_history_load(&evidence->history, recording, process, error) &&
           oom_history_load(&evidence->oom_history, recording, process, error) &&
           timeline_load(&evidence->timeline, recording, process, error);
}

static bool is_in_window(const struct filter *filter, struct peak_span span)
{
    return !filter->windowed || (span.first_ms >= filter->from_ms && span.last_ms < filter->to_ms);
}

uint64_t process_peak_find_slack(uint64_t rss)
{
    return MAX(rss / NEAR_PEAK_SHARE, PEAK_NOISE_BYTES);
}

static uint64_t count_in_use(const struct memory_row *sample)
{
    return sample ? sample->parts[PART_HEAP_LIVE] + sample->parts[PART_MMAP] + sample->parts[PART_SHARED] : 0;
}

static const struct memory_row *find_nearest_sample(const struct evidence *evidence, int64_t ms)
{
    struct sample_pair samples = resident_find_samples_around(&evidence->history, ms);

    return samples.before ? samples.before : samples.after;
}

/* Taking a sample takes time, so its blocks may be those of a slightly earlier moment. Its span allows for that. */
static void add_samples(struct evidence *evidence)
{
    int64_t earliest_ms =
        MAX(evidence->process->row.started_ms, evidence->filter->windowed ? evidence->filter->from_ms : 0);

    VECTOR_EACH (sample, &evidence->history.samples) {
        struct candidate candidate = {
            .span = {MIN(MAX(earliest_ms, sample->ms - SAMPLE_LAG_MS), sample->ms), sample->ms},
            .rss = sample->rss,
            .needed = bytes_beyond(sample->rss, resident_free_bytes(sample)),
            .in_use = count_in_use(sample)};

        if (is_in_window(evidence->filter, candidate.span))
            *VECTOR_ADD(&evidence->candidates) = candidate;
        earliest_ms = MAX(earliest_ms, sample->ms);
    }
}

/* The most free memory in any sample from `sample`, which may be NULL, to the first at or after `ms`. */
static uint64_t find_most_free(const struct evidence *evidence, const struct memory_row *sample, int64_t ms)
{
    uint64_t most = 0;

    for (; sample && sample < evidence->history.samples.items + evidence->history.samples.count; sample++) {
        most = MAX(most, resident_free_bytes(sample));
        if (sample->ms >= ms)
            break;
    }
    return most;
}

/* A rise that was seen only just after a window belongs to it, unless a heap reached its peak in between. */
static struct peak_span clip_to_window(const struct evidence *evidence, struct peak_span span)
{
    int64_t to_ms = evidence->filter->to_ms;

    if (!evidence->filter->windowed || span.last_ms < to_ms || span.last_ms - to_ms > to_ms - span.first_ms)
        return span;
    VECTOR_EACH (heap, &evidence->process->heaps)
        if (heap->peak_ms >= to_ms && heap->peak_ms <= span.last_ms)
            return span;
    return (struct peak_span){span.first_ms, MAX(to_ms - 1, span.first_ms)};
}

/* Adds each rise of the kernel's high-water mark. If a spike of blocks left free memory behind, `needed` is too low
 * here, but the candidate for the heap's own peak makes up for that. */
static void add_high_water(struct evidence *evidence)
{
    bool is_attached = evidence->process->row.origin == STARTED_BY_ATTACH;

    VECTOR_EACH (mark, &evidence->oom_history.high_water) {
        const struct memory_row *sample = find_nearest_sample(evidence, mark->started_ms);
        uint64_t rise = bytes_beyond(mark->rss, (sample ? sample->rss : 0) + PEAK_NOISE_BYTES);
        struct candidate candidate = {
            .span = clip_to_window(evidence, (struct peak_span){mark->started_ms, mark->ended_ms}),
            .rss = mark->rss,
            .needed = bytes_beyond(mark->rss, find_most_free(evidence, sample, mark->ended_ms)),
            .in_use = count_in_use(sample) + rise};

        /* An attached process's first high-water mark may be from any time before the attach. */
        if (is_in_window(evidence->filter, candidate.span) && !(is_attached && mark->number == 1))
            *VECTOR_ADD(&evidence->candidates) = candidate;
    }
}

/* What a heap held at a sample, according to the timeline. The row that shows the peak may come long after the peak,
 * and a row that comes just after the sample may show a free that came before the sample. */
static uint64_t find_level(const struct evidence *evidence, const struct heap_row *heap, struct heap_peak peak,
                           const struct memory_row *sample)
{
    int64_t lag_ms = MAX((sample->ms - evidence->process->row.started_ms) / TIMELINE_ROWS_PER_AGE, TIMELINE_STEP_MS);
    uint64_t bytes = 0;
    bool has_passed_peak = sample->ms < peak.ms;

    VECTOR_EACH (row, &evidence->timeline) {
        if (row->heap != heap->name)
            continue;
        if (row->ms > sample->ms && has_passed_peak)
            return row->ms - sample->ms <= lag_ms ? MIN(bytes, row->live_bytes) : bytes;
        bytes = row->live_bytes;
        has_passed_peak |= row->ms >= peak.ms && row->peak_bytes >= peak.bytes;
    }
    return bytes;
}

/* How much of a heap's blocks a sample found not to be resident. A recording made by memtrack 0.1.0 has no series for
 * that, so there the sample is compared with the timeline. */
static uint64_t find_untouched(const struct evidence *evidence, const struct heap_row *heap, struct heap_peak peak,
                               const struct memory_row *sample)
{
    uint64_t bytes = 0;

    if (!evidence->oom_history.high_water.count && !evidence->history.resident.count)
        return bytes_beyond(find_level(evidence, heap, peak, sample), sample->parts[PART_HEAP_LIVE]);
    VECTOR_EACH (series, &evidence->history.resident) {
        if (series->kind != RESIDENT_BLOCKS || strcmp(series->name, heap->name) != 0)
            continue;
        struct resident_point point = resident_at(series, sample->ms);
        bytes += bytes_beyond(point.bytes, point.resident_bytes);
    }
    return bytes;
}

/* Estimates RSS at a heap's peak from a sample, which may be NULL, as if `bytes` of its blocks were resident. */
static struct candidate estimate_from(const struct evidence *evidence, const struct heap_row *heap,
                                      struct heap_peak peak, const struct memory_row *sample, uint64_t bytes)
{
    uint64_t level = sample ? MIN(find_level(evidence, heap, peak, sample), sample->parts[PART_HEAP_LIVE]) : 0;
    uint64_t needed = bytes_beyond(bytes_beyond(sample ? sample->rss : 0, resident_free_bytes(sample)) + bytes, level);

    return (struct candidate){.span = {peak.ms, peak.ms},
                              .rss = needed + bytes_beyond(resident_free_bytes(sample), bytes_beyond(bytes, level)),
                              .needed = needed,
                              .in_use = bytes_beyond(count_in_use(sample) + bytes, level),
                              .is_estimate = true,
                              .is_heap_peak = true};
}

/* Blocks are often freed as soon as they are filled, so the last sample that saw them found only a part resident.
 * Returns that sample if they were being filled fast enough to be full before the next one, and otherwise NULL. */
static const struct memory_row *find_unfinished_filling(const struct evidence *evidence, const struct heap_row *heap,
                                                        struct heap_peak peak, const struct memory_row *first)
{
    const struct memory_row *end = evidence->history.samples.items + evidence->history.samples.count;
    const struct memory_row *next = first;
    uint64_t earlier = peak.bytes; /* the untouched bytes at the last two moments that were seen */
    uint64_t latest = peak.bytes;
    int64_t end_ms = evidence->filter->windowed ? MIN(evidence->filter->to_ms, evidence->end_ms) : evidence->end_ms;

    for (; next < end && next->ms < end_ms; next++) {
        uint64_t untouched = find_untouched(evidence, heap, peak, next);

        if (untouched < PEAK_NOISE_BYTES / 2)
            break;
        if (next - first == MOST_FILLING_SAMPLES)
            return NULL;
        earlier = latest;
        latest = untouched;
    }
    bool is_still_live = next == end && end_ms == evidence->end_ms && heap->live_bytes + latest > peak.bytes;
    if (next == first || is_still_live)
        return NULL;
    const struct memory_row *last = next - 1;
    int64_t earlier_ms = last == first ? peak.ms : last[-1].ms;
    double rate = (double)bytes_beyond(earlier, latest) / (double)MAX(last->ms - earlier_ms, 1);
    double unseen_ms = (double)((next < end ? MIN(next->ms, end_ms) : end_ms) - last->ms);
    bool is_reached = RATE_MARGIN * MIN(rate, FASTEST_RISE_PER_MS) * unseen_ms >= (double)latest;
    return is_reached ? last : NULL;
}

struct ceiling {
    uint64_t rss;
    bool is_measured; /* if not, the process was not seen again, and `rss` is how far it could have got */
};

/* The most that can have been resident between a moment and the next sample. */
static struct ceiling find_ceiling(const struct evidence *evidence, int64_t ms, struct sample_pair samples)
{
    const struct oom_history *oom_history = &evidence->oom_history;
    bool is_seen_later = samples.after || (samples.before && samples.before->ms == ms) || oom_history->kill.ms > ms;
    uint64_t mark_rss = 0;
    uint64_t latest_rss = MAX(samples.before ? samples.before->rss : 0, oom_history->kill.rss);

    VECTOR_EACH (mark, &oom_history->high_water) {
        if (samples.after && mark->started_ms > samples.after->ms)
            break;
        mark_rss = mark->rss;
        is_seen_later |= mark->ended_ms > ms;
    }
    if (is_seen_later && mark_rss)
        return (struct ceiling){MAX(mark_rss, samples.after ? samples.after->rss : latest_rss), true};
    uint64_t unseen_ms = (uint64_t)MIN(MAX(evidence->end_ms - ms, 0), INT32_MAX) + 1;
    uint64_t possible = latest_rss + unseen_ms * FASTEST_RISE_PER_MS;
    if (oom_history->kill.limit_bytes)
        possible = MIN(possible, MAX(latest_rss, oom_history->kill.limit_bytes));
    return (struct ceiling){possible, false};
}

/* Adds a candidate for a heap's peak. Its blocks are taken to be resident, except for what the next sample found
 * untouched. The rest of the process is taken from the sample before or after, whichever gives less. */
static void add_heap_peak(struct evidence *evidence, const struct heap_row *heap, struct heap_peak peak)
{
    struct sample_pair samples = resident_find_samples_around(&evidence->history, peak.ms);
    const struct memory_row *nearby = samples.after ? samples.after : samples.before;
    const struct memory_row *filling =
        samples.after ? find_unfinished_filling(evidence, heap, peak, samples.after) : NULL;
    uint64_t untouched = nearby && !filling ? find_untouched(evidence, heap, peak, nearby) : 0;

    /* If a sample after the window finds the heap larger than it ever was in the window, it saw other blocks. */
    if (samples.after && !is_in_window(evidence->filter, (struct peak_span){nearby->ms, nearby->ms}) &&
        nearby->parts[PART_HEAP_LIVE] + untouched > peak.bytes + process_peak_find_slack(peak.bytes))
        untouched = 0;
    uint64_t bytes = bytes_beyond(peak.bytes, untouched);
    struct candidate candidate = estimate_from(evidence, heap, peak, nearby, bytes);
    if (samples.before) {
        struct candidate earlier = estimate_from(evidence, heap, peak, samples.before, bytes);

        candidate.rss = MIN(candidate.rss, earlier.rss);
        candidate.needed = MIN(candidate.needed, earlier.needed);
        candidate.in_use = MIN(candidate.in_use, earlier.in_use);
    }
    if (filling) {
        candidate.span.last_ms = filling->ms;
        samples = resident_find_samples_around(&evidence->history, filling->ms);
    }
    struct ceiling ceiling = find_ceiling(evidence, candidate.span.last_ms, samples);
    uint64_t excess = bytes_beyond(candidate.rss, ceiling.rss);
    /* An estimate above the kernel's high-water mark shows that an unknown part of the blocks was never touched. */
    if (ceiling.is_measured && excess > process_peak_find_slack(ceiling.rss))
        return;
    candidate.rss -= excess;
    candidate.needed = MIN(candidate.needed, ceiling.rss);
    candidate.in_use = bytes_beyond(candidate.in_use, excess);
    *VECTOR_ADD(&evidence->candidates) = candidate;
}

/* Only allocators' peaks are candidates. A pool's peak is also that of its parent heap, or adds nothing to RSS, and a
 * mapping is too often only a reservation. */
static bool add_heap_peaks(struct evidence *evidence, struct analysis *analysis, struct error *error)
{
    const struct process *process = evidence->process;
    AUTO_FREE struct heap_peak *peaks = memory_allocate(process->heaps.count, sizeof *peaks);

    if (!peak_contents_find_heap_peaks(peaks, analysis, process, error))
        return false;
    VECTOR_EACH (heap, &process->heaps)
        if (peaks[heap->number].bytes && heap->kind == HEAP_KIND_ALLOCATOR)
            add_heap_peak(evidence, heap, peaks[heap->number]);
    return true;
}

/* A window may hold no candidate at all. The sample nearest to its start then serves as an estimate. */
static void add_start_of_window(struct evidence *evidence)
{
    int64_t ms = MAX(evidence->filter->from_ms, evidence->process->row.started_ms);
    const struct memory_row *sample = find_nearest_sample(evidence, ms);

    if (!evidence->candidates.count && sample)
        *VECTOR_ADD(&evidence->candidates) =
            (struct candidate){.span = {ms, ms}, .rss = sample->rss, .is_estimate = true};
}

/* An estimate counts only if it is clearly above all that was measured. */
static const struct candidate *find_highest(const struct evidence *evidence)
{
    const struct candidate *measured = NULL;
    const struct candidate *estimated = NULL;

    VECTOR_EACH (candidate, &evidence->candidates) {
        const struct candidate **highest = candidate->is_estimate ? &estimated : &measured;

        if (!*highest || candidate->rss > (*highest)->rss)
            *highest = candidate;
    }
    if (measured && (!estimated || estimated->rss <= measured->rss + process_peak_find_slack(measured->rss) / 2))
        return measured;
    return estimated;
}

/* Chooses the moment whose lines are shown. An allocator may keep what was freed, and RSS then goes on rising from
 * there. The blocks that first made that memory resident are to blame, so free memory does not count here. Of nearly
 * equal moments, the one with most in use wins. A heap's own peak wins a close call, as its blocks are exact. */
static const struct candidate *find_neediest(const struct evidence *evidence)
{
    const struct candidate *best = NULL;
    uint64_t best_score = 0;
    uint64_t most = 0;

    VECTOR_EACH (candidate, &evidence->candidates)
        most = MAX(most, candidate->needed);
    VECTOR_EACH (candidate, &evidence->candidates) {
        uint64_t score = candidate->in_use + (candidate->is_heap_peak ? process_peak_find_slack(most) / 2 : 0);

        if (candidate->needed + process_peak_find_slack(most) >= most && (!best || score > best_score)) {
            best = candidate;
            best_score = score;
        }
    }
    return best;
}

static void choose(struct process_peak *peak, const struct evidence *evidence)
{
    const struct candidate *highest = find_highest(evidence);
    const struct candidate *neediest = find_neediest(evidence);

    if (!highest || !neediest)
        return;
    peak->rss = highest->rss;
    peak->is_estimate = highest->is_estimate;
    peak->highest_ms = highest->span.last_ms;
    peak->span = neediest->span;
    peak->moment_rss = neediest->rss + process_peak_find_slack(peak->rss) >= peak->rss ? peak->rss : neediest->rss;
    const struct memory_row *sample = find_nearest_sample(evidence, neediest->span.last_ms);
    if (sample && evidence->process->row.origin == STARTED_BY_FORK)
        peak->inherited = MIN(sample->parts[PART_EARLIER], peak->rss);
}

bool process_peak_find(struct process_peak *peak, struct analysis *analysis, const struct process *process,
                       struct error *error)
{
    CLEANUP(evidence_deinit) struct evidence evidence = {0};

    peak->process = process;
    if (!evidence_load(&evidence, analysis, process, error) || !add_heap_peaks(&evidence, analysis, error))
        return false;
    add_samples(&evidence);
    add_high_water(&evidence);
    add_start_of_window(&evidence);
    choose(peak, &evidence);
    return true;
}

bool process_peak_explain(struct process_peak *peak, struct analysis *analysis, enum effort effort, struct error *error)
{
    CLEANUP(evidence_deinit) struct evidence evidence = {0};
    CLEANUP(peak_contents_deinit) struct peak_contents contents = {0};

    if (!evidence_load(&evidence, analysis, peak->process, error) ||
        !peak_contents_find(&contents, analysis, peak->process, &evidence.timeline, peak->span, effort, error))
        return false;
    peak->is_explained = true;
    peak->ms = contents.ms;
    peak->unbacked_pools = contents.unbacked_pools;
    peak->is_approximate = contents.is_approximate;
    peak_lines_find(&peak->lines, analysis, peak->process, &evidence.history, &contents, peak->span.last_ms,
                    peak->moment_rss);
    if (peak->moment_rss == peak->rss)
        peak->highest_ms = peak->ms;
    return true;
}

/* A block that was allocated after the process was last seen may be what killed it, so RSS is estimated with those. */
bool process_peak_find_last(struct process_peak *peak, struct analysis *analysis, const struct process *process,
                            const struct kill_row *kill, struct error *error)
{
    CLEANUP(evidence_deinit) struct evidence evidence = {0};
    CLEANUP(peak_contents_deinit) struct peak_contents contents = {0};

    if (!evidence_load(&evidence, analysis, process, error) ||
        !peak_contents_find_last(&contents, analysis, process, error))
        return false;
    *peak = (struct process_peak){.process = process, .rss = kill->rss, .highest_ms = contents.ms, .ms = contents.ms};
    VECTOR_EACH (heap, &process->heaps)
        if (heap->peak_ms >= kill->ms && heap->kind == HEAP_KIND_ALLOCATOR)
            add_heap_peak(&evidence, heap, (struct heap_peak){heap->live_bytes, heap->peak_ms});
    VECTOR_EACH (candidate, &evidence.candidates) {
        peak->is_estimate |= candidate->rss > kill->rss + PEAK_NOISE_BYTES;
        peak->rss = MAX(peak->rss, candidate->rss);
    }
    peak->moment_rss = peak->rss;
    peak_lines_find(&peak->lines, analysis, process, &evidence.history, &contents, contents.ms, peak->rss);
    return true;
}

void process_peak_deinit(struct process_peak *peak)
{
    VECTOR_FREE(&peak->lines.list);
}

uint64_t process_peak_count_own_bytes(const struct process_peak *peak, const struct filter *filter)
{
    uint64_t rest = peak->rss - peak->moment_rss;

    if (filter_selects_stacks(filter) || filter->heap)
        return peak->lines.bytes;
    for (size_t part = 0; part < MEMORY_PARTS; part++)
        rest += part == PART_FILE || part == PART_MEMTRACK ? 0 : peak->lines.rest[part];
    return peak->lines.bytes + (rest >= PEAK_NOISE_BYTES ? rest : 0);
}

static int compare_peaks(const void *left, const void *right)
{
    const struct process_peak *one = left;
    const struct process_peak *other = right;

    return DESCENDING(one->rss - one->inherited, other->rss - other->inherited)
               ?: ASCENDING(one->process->row.id, other->process->row.id);
}

bool process_peaks_find(struct process_peaks *peaks, struct analysis *analysis, struct error *error)
{
    VECTOR_EACH (process, &analysis->recording->processes) {
        struct process_peak peak = {0};

        if (!filter_has_process(&analysis->filter, process))
            continue;
        if (!process_peak_find(&peak, analysis, process, error))
            return false;
        if (peak.rss)
            *VECTOR_ADD(peaks) = peak;
    }
    VECTOR_SORT(peaks, compare_peaks);
    return true;
}

void process_peaks_deinit(struct process_peaks *peaks)
{
    VECTOR_EACH (peak, peaks)
        process_peak_deinit(peak);
    VECTOR_FREE(peaks);
}
