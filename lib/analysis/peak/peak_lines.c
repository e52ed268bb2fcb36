/* A block or a mapping is resident only as far as it has been touched, and that is measured only at samples. So each
 * stack claims its bytes with more or less certainty. The surest claims are granted first, until RSS is used up. */
#include "analysis/peak/peak_lines.h"

#include "analysis/rss/resident.h"
#include "base/search.h"

/* Blocks up to 16 KiB share their pages with their neighbours, and are taken to be resident. */
enum { LARGEST_SMALL_CLASS = 14 };

enum claim {
    CLAIM_CERTAIN,   /* small blocks, and what a sample saw to be resident */
    CLAIM_BLOCKS,    /* large blocks that were never seen to be untouched */
    CLAIM_OVERSIZED, /* such blocks, if one stack has more of them than all of RSS */
    CLAIM_ACTIVE,    /* unmeasured mappings, and memory that was being touched or given back around then */
    CLAIM_UNTOUCHED, /* memory that the samples on both sides found untouched */
    CLAIMS
};

struct claimant {
    const struct heap_row *heap;
    uint32_t stack_id;
    uint64_t blocks;
    uint64_t large_bytes;
    uint64_t claims[CLAIMS];
    uint64_t granted;
};

typedef VECTOR(struct claimant) claimant_vector;

static void gather_claimants(claimant_vector *claimants, const struct process *process,
                             const struct peak_contents *contents)
{
    CLEANUP(map_deinit) struct map numbers = {0};

    VECTOR_EACH (counter_set, &contents->counter_sets) {
        const struct heap_row *heap = &process->heaps.items[counter_set->key.heap];
        struct claimant *claimant =
            VECTOR_FOR_KEY(claimants, &numbers, map_key_of_pair(heap->number, counter_set->key.stack_id));

        claimant->heap = heap;
        claimant->stack_id = counter_set->key.stack_id;
        claimant->blocks += counter_set->blocks;
        if (counter_set->key.size_class > LARGEST_SMALL_CLASS || heap->kind == HEAP_KIND_MAPPINGS)
            claimant->large_bytes += counter_set->bytes;
        else
            claimant->claims[CLAIM_CERTAIN] += counter_set->bytes;
    }
}

/* Divides a claimant's large bytes among the kinds of claim. Returns how many of them were seen to be resident. */
static uint64_t classify_claims(struct claimant *claimant, const struct memory_history *history,
                                struct sample_pair samples)
{
    const struct resident_series *series =
        claimant->large_bytes ? resident_find(history, RESIDENT_BLOCKS, claimant->heap->name, claimant->stack_id)
                              : NULL;
    struct resident_point before = resident_at(series, samples.before ? samples.before->ms : -1);
    struct resident_point after = resident_at(samples.after ? series : NULL, samples.after ? samples.after->ms : 0);
    uint64_t measured = MIN(claimant->large_bytes, before.bytes);
    uint64_t resident = MIN(measured, before.resident_bytes);
    uint64_t unmeasured = claimant->large_bytes - measured;
    uint64_t untouched = measured - resident;

    if (claimant->heap->kind != HEAP_KIND_MAPPINGS) {
        uint64_t untouched_later = bytes_beyond(bytes_beyond(after.bytes, after.resident_bytes), untouched);

        claimant->claims[CLAIM_BLOCKS] = bytes_beyond(unmeasured, untouched_later);
        unmeasured -= claimant->claims[CLAIM_BLOCKS];
    }
    /* The memory lay still if both samples found about as much resident. Blocks that are gone by the next sample, or
     * that it finds wholly resident, have no point there. */
    bool is_still = after.bytes && after.resident_bytes <= before.resident_bytes + PEAK_NOISE_BYTES / 4 &&
                    before.resident_bytes <= after.resident_bytes + PEAK_NOISE_BYTES / 4;
    if (!samples.after && samples.before)
        is_still = before.bytes && !unmeasured && before.ms < samples.before->ms;
    is_still |= heap_is_pool_of_mappings(claimant->heap);
    claimant->claims[CLAIM_CERTAIN] += resident;
    claimant->claims[is_still ? CLAIM_UNTOUCHED : CLAIM_ACTIVE] = untouched + unmeasured;
    return resident;
}

static uint64_t add_up_claims(const claimant_vector *claimants, enum claim claim, uint64_t most_each)
{
    uint64_t sum = 0;

    VECTOR_EACH (claimant, claimants)
        sum += MIN(claimant->claims[claim], most_each);
    return sum;
}

/* Grants one kind of claim, and returns the bytes granted. If `room` is too small, all claims are capped at the same
 * size, the largest that fits. A huge reservation then gets only what the others leave. */
static uint64_t grant(claimant_vector *claimants, enum claim claim, uint64_t room)
{
    uint64_t most_each = room;

    if (add_up_claims(claimants, claim, room) >= room)
        most_each = BINARY_SEARCH(cap, room, add_up_claims(claimants, claim, cap + 1) <= room);
    VECTOR_EACH (claimant, claimants)
        claimant->granted += MIN(claimant->claims[claim], most_each);
    return add_up_claims(claimants, claim, most_each);
}

/* These parts hold no blocks, and change slowly. */
static const enum memory_part fixed_parts[] = {PART_FILE, PART_MEMTRACK, PART_SHARED,       PART_STACKS,
                                               PART_DATA, PART_EARLIER,  PART_COPY_ON_WRITE};

/* Grants each kind of claim in turn, from what the fixed parts and the surer claims leave. Returns the total. */
static uint64_t grant_claims(claimant_vector *claimants, const struct memory_history *history,
                             struct sample_pair samples, const struct memory_row *sample, uint64_t rss)
{
    uint64_t room = rss;
    uint64_t unmeasured_mappings = sample->parts[PART_MMAP];

    VECTOR_EACH (claimant, claimants) {
        uint64_t resident = classify_claims(claimant, history, samples);

        if (claimant->claims[CLAIM_BLOCKS] > rss + PEAK_NOISE_BYTES) {
            claimant->claims[CLAIM_OVERSIZED] = claimant->claims[CLAIM_BLOCKS];
            claimant->claims[CLAIM_BLOCKS] = 0;
        }
        if (claimant->heap->traits.holds_ranges)
            unmeasured_mappings = bytes_beyond(unmeasured_mappings, resident);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(fixed_parts); index++)
        room = bytes_beyond(room, sample->parts[fixed_parts[index]]);
    uint64_t granted = grant(claimants, CLAIM_CERTAIN, INT64_MAX);
    uint64_t rise = bytes_beyond(rss, samples.before ? sample->rss : rss - room);
    /* Unless RSS has risen since the sample, what was free then is free still. */
    uint64_t taken = granted + unmeasured_mappings;
    if (rise < PEAK_NOISE_BYTES && samples.before && !history->resident.count)
        taken += resident_free_bytes(sample);
    uint64_t for_blocks = bytes_beyond(room, taken);
    bool all_fit = add_up_claims(claimants, CLAIM_BLOCKS, rss + PEAK_NOISE_BYTES) < for_blocks + PEAK_NOISE_BYTES;
    uint64_t of_blocks = grant(claimants, CLAIM_BLOCKS, all_fit ? INT64_MAX : for_blocks);
    for_blocks = bytes_beyond(for_blocks, of_blocks);
    granted += of_blocks + grant(claimants, CLAIM_OVERSIZED, for_blocks > PEAK_NOISE_BYTES ? for_blocks : 0);

    uint64_t left = MIN(bytes_beyond(room, granted), rise + unmeasured_mappings + sample->parts[PART_UNEXPLAINED]);
    uint64_t active = grant(claimants, CLAIM_ACTIVE, left);
    left = MIN(left - active, bytes_beyond(rise, active));
    left =
        MIN(left, bytes_beyond(room, granted + active + resident_free_bytes(sample) + sample->parts[PART_UNEXPLAINED]));
    return granted + active + grant(claimants, CLAIM_UNTOUCHED, left > MAX(PEAK_NOISE_BYTES, rss / 16) ? left : 0);
}

static void take_part(struct peak_lines *lines, enum memory_part part, uint64_t bytes, uint64_t *left)
{
    lines->rest[part] = MIN(bytes, *left);
    *left -= lines->rest[part];
}

static void describe_rest(struct peak_lines *lines, const struct memory_row *sample, uint64_t left)
{
    for (size_t index = 0; index < ARRAY_LENGTH(fixed_parts); index++)
        take_part(lines, fixed_parts[index], sample->parts[fixed_parts[index]], &left);
    take_part(lines, PART_POOL_FREE, sample->parts[PART_POOL_FREE], &left);
    take_part(lines, PART_ALLOCATOR_FREE, sample->parts[PART_ALLOCATOR_FREE], &left);
    lines->rest[PART_UNEXPLAINED] = left;
}

/* Shared pages are measured for each stack directly, so they move from the rest to their lines without a claim. */
static void add_shared(claimant_vector *claimants, struct peak_lines *lines, const struct analysis *analysis,
                       const struct process *process, const struct memory_history *history, int64_t ms)
{
    VECTOR_EACH (series, &history->resident) {
        if (series->kind != RESIDENT_SHARED || series->stack_id >= analysis->stacks.nodes.count)
            continue;
        struct resident_point point = resident_at(series, ms);
        uint64_t bytes = MIN(point.resident_bytes, lines->rest[PART_SHARED]);

        lines->rest[PART_SHARED] -= bytes;
        *VECTOR_ADD(claimants) =
            (struct claimant){.heap = &process->heaps.items[HEAP_MMAP], .stack_id = series->stack_id, .granted = bytes};
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct peak_line *one = left;
    const struct peak_line *other = right;

    return DESCENDING(one->bytes, other->bytes) ?: ASCENDING(one->stack_id, other->stack_id);
}

static void group_by_line(struct peak_lines *lines, struct analysis *analysis, const claimant_vector *claimants)
{
    CLEANUP(map_deinit) struct map numbers = {0};

    VECTOR_EACH (claimant, claimants) {
        if (!claimant->granted || !filter_has_heap(&analysis->filter, claimant->heap) ||
            !analysis_has_stack(analysis, claimant->stack_id, NULL))
            continue;
        uint32_t site_id = attribution_find_user_line(analysis->attribution, claimant->stack_id).site_id;
        struct peak_line *line = VECTOR_FOR_KEY(&lines->list, &numbers, site_id);
        line->bytes += claimant->granted;
        line->blocks += claimant->blocks;
        lines->bytes += claimant->granted;
        if (claimant->granted > line->stack_bytes) {
            line->stack_bytes = claimant->granted;
            line->stack_id = claimant->stack_id;
            line->heap = claimant->heap;
        }
    }
    VECTOR_SORT(&lines->list, compare_lines);
}

void peak_lines_find(struct peak_lines *lines, struct analysis *analysis, const struct process *process,
                     const struct memory_history *history, const struct peak_contents *contents, int64_t ms,
                     uint64_t rss)
{
    static const struct memory_row no_sample;
    struct sample_pair samples = resident_find_samples_around(history, ms);
    const struct memory_row *sample = samples.before ? samples.before : samples.after;
    AUTO_FREE_VECTOR claimant_vector claimants = {0};

    if (!sample)
        sample = &no_sample;
    gather_claimants(&claimants, process, contents);
    uint64_t granted = grant_claims(&claimants, history, samples, sample, rss);
    describe_rest(lines, sample, bytes_beyond(rss, granted));
    add_shared(&claimants, lines, analysis, process, history, sample->ms);
    group_by_line(lines, analysis, &claimants);
}
