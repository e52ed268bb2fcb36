#include "analysis/leaks/leaks.h"

#include "analysis/growth/growth.h"
#include "base/text.h"

enum tier { TIER_FINDING, TIER_POOLED_FINDING, TIER_UNSCANNED, TIER_POSSIBLE, TIER_REACHABLE, TIER_SUPPRESSED };

/* What the scan found of one counter set. Indexed by whether it is suppressed, and by verdict. */
struct scanned {
    struct amount amounts[2][VERDICT_REACHABLE + 1];
    uint32_t rows[2][VERDICT_REACHABLE + 1];
};

struct judging {
    struct leaks *leaks;
    struct kept_scan kept;
    struct groups sites;
    struct growth growth;
    bool *is_suppressed; /* by block */
    VECTOR(struct scanned) scanned;
    uint32_t *scanned_by_counter_set; /* an index into `scanned` plus one, or 0 */
    bool *threads_counted;
};

static void kept_scan_deinit(struct kept_scan *kept)
{
    stored_scan_deinit(&kept->scan);
    VECTOR_FREE(&kept->keys);
    free(kept->rows);
}

static void judging_deinit(struct judging *judging)
{
    kept_scan_deinit(&judging->kept);
    growth_deinit(&judging->growth);
    groups_deinit(&judging->sites);
    VECTOR_FREE(&judging->scanned);
    free(judging->is_suppressed);
    free(judging->scanned_by_counter_set);
    free(judging->threads_counted);
}

/* Counts each counter set's lost blocks, up to 2. The caller frees the result, which is NULL for a damaged block. */
static uint8_t *count_lost_blocks(const struct stored_scan *scan, const struct counter_set_keys *keys,
                                  const struct analysis *analysis)
{
    uint8_t *counts = memory_allocate(keys->count, sizeof *counts);

    VECTOR_EACH (block, &scan->blocks) {
        if (block->counter_set >= keys->count ||
            keys->items[block->counter_set].stack_id >= analysis->stacks.nodes.count) {
            free(counts);
            return NULL;
        }
        if (block->verdict == VERDICT_LOST && counts[block->counter_set] < 2)
            counts[block->counter_set]++;
    }
    return counts;
}

/* A Python object cannot be released once the interpreter has shut down, so a library's thread that still holds one
 * drops it. This applies only to a stack's single lost block, since a real leak of objects loses several. */
static bool is_left_by_shutdown(const struct stored_scan *scan, const struct counter_set_key *key,
                                struct analysis *analysis)
{
    return scan->row.at_exit &&
           analysis_is_interpreter(analysis, attribution_find_owner(analysis->attribution, key->stack_id).binary_id) &&
           attribution_find_python(analysis->attribution, key->stack_id).position.node;
}

bool *leaks_find_suppressed(const struct stored_scan *scan, const struct counter_set_keys *keys,
                            struct analysis *analysis, struct suppressions *suppressions, struct error *error)
{
    AUTO_FREE uint8_t *lost_counts = count_lost_blocks(scan, keys, analysis);
    AUTO_FREE bool *is_judged = memory_allocate(keys->count, sizeof *is_judged); /* by counter set, like `matches` */
    AUTO_FREE bool *matches = memory_allocate(keys->count, sizeof *matches);

    if (!lost_counts) {
        recording_report_damage(analysis->recording, error);
        return NULL;
    }
    bool *is_suppressed = memory_allocate(scan->blocks.count, sizeof(bool));
    for (size_t index = 0; index < scan->blocks.count; index++) {
        const struct scanned_block *block = &scan->blocks.items[index];
        const struct counter_set_key *key = &keys->items[block->counter_set];

        if (block->verdict == VERDICT_REACHABLE)
            continue;
        if (!is_judged[block->counter_set])
            matches[block->counter_set] = suppressions_match_lost(suppressions, analysis, key) ||
                                          (suppressions->has_built_in && lost_counts[block->counter_set] == 1 &&
                                           is_left_by_shutdown(scan, key, analysis));
        is_judged[block->counter_set] = true;
        is_suppressed[index] = matches[block->counter_set] || (block->verdict == VERDICT_INDIRECT && block->holder &&
                                                               is_suppressed[block->holder - 1]);
    }
    return is_suppressed;
}

static bool count_scanned_blocks(struct judging *judging, struct error *error)
{
    struct analysis *analysis = judging->leaks->groups->analysis;
    const struct kept_scan *kept = &judging->kept;

    judging->is_suppressed =
        leaks_find_suppressed(&kept->scan, &kept->keys, analysis, judging->leaks->suppressions, error);
    if (!judging->is_suppressed)
        return false;
    judging->scanned_by_counter_set = memory_allocate(kept->keys.count + 1, sizeof(uint32_t));
    for (size_t index = 0; index < kept->scan.blocks.count; index++) {
        const struct scanned_block *block = &kept->scan.blocks.items[index];

        if (!filter_has_moment(&analysis->filter, block->allocated_ms))
            continue;
        if (!judging->scanned_by_counter_set[block->counter_set]) {
            VECTOR_ADD(&judging->scanned);
            judging->scanned_by_counter_set[block->counter_set] = (uint32_t)judging->scanned.count;
        }
        struct scanned *scanned = &judging->scanned.items[judging->scanned_by_counter_set[block->counter_set] - 1];
        amount_add(&scanned->amounts[judging->is_suppressed[index]][block->verdict], 1, block->size);
    }
    return true;
}

/* Takes up to `wanted` out of `left`, and returns it. Whoever takes the last blocks gets all the remaining bytes. */
static struct amount take(struct amount *left, struct amount wanted)
{
    struct amount taken =
        wanted.blocks >= left->blocks ? *left : (struct amount){wanted.blocks, MIN(wanted.bytes, left->bytes)};

    *left = (struct amount){left->blocks - taken.blocks, left->bytes - taken.bytes};
    return taken;
}

static enum tier choose_tier(enum verdict verdict, bool is_pooled, bool is_suppressed)
{
    if (is_suppressed)
        return TIER_SUPPRESSED;
    if (verdict_is_finding(verdict))
        return is_pooled ? TIER_POOLED_FINDING : TIER_FINDING;
    if (verdict == VERDICT_UNSCANNED)
        return TIER_UNSCANNED;
    return verdict == VERDICT_POSSIBLE ? TIER_POSSIBLE : TIER_REACHABLE;
}

/* The part of a counter set's live blocks that has one verdict. */
struct share {
    enum verdict verdict;
    bool is_suppressed;
    struct amount amount;
    uint64_t bytes_per_second;
};

/* Adds a share to its row and to the totals. Returns the row's id plus one, or 0 if the filter stops it. */
static uint32_t place(struct judging *judging, struct group_builder *builder, struct counter_set_key key,
                      struct share share)
{
    struct leaks *leaks = judging->leaks;
    struct counter_set counter_set = {.key = key, .live_blocks = share.amount.blocks, .live_bytes = share.amount.bytes};
    struct group *row = groups_place(
        builder, &counter_set,
        (uint8_t)(share.verdict | (key.pool ? LEAK_POOLED : 0) | (share.is_suppressed ? LEAK_SUPPRESSED : 0)));

    if (!row)
        return 0;
    row->tier = (uint8_t)(choose_tier(share.verdict, key.pool, share.is_suppressed) << 1 | (row->tier & 1));
    row->figures[FIGURE_RATE] += share.bytes_per_second;
    if (key.pool && !leaks->groups->analysis->filter.heap)
        return row->id + 1;
    if (share.is_suppressed) {
        amount_add(&leaks->suppressed, share.amount.blocks, share.amount.bytes);
        return row->id + 1;
    }
    amount_add(&leaks->totals[share.verdict], share.amount.blocks, share.amount.bytes);
    leaks->bytes_per_second += share.bytes_per_second;
    if (judging->kept.process->threads.items[key.thread - 1].ended_ms != STORE_UNKNOWN) {
        amount_add(&leaks->of_ended_threads, share.amount.blocks, share.amount.bytes);
        if (!judging->threads_counted[key.thread])
            leaks->ended_threads++;
        judging->threads_counted[key.thread] = true;
    }
    return row->id + 1;
}

/* If a counter set gained while its site kept growing, makes `share` its part of that growth and returns true. That is
 * not done if half of its bytes are lost, since "lost" then says more. */
static bool find_growth(struct judging *judging, const struct counter_set *counter_set, uint32_t number,
                        struct amount lost, struct share *share)
{
    struct analysis *analysis = judging->leaks->groups->analysis;
    const struct tracked_counter_set *own = growth_find_counter_set(&judging->growth, number);
    const struct group_growth *site = own && own->row ? &judging->growth.rows.items[own->row - 1] : NULL;

    if (!site || site->trend.kind != TREND_GROWING || !counter_set_gain(own) || lost.bytes >= own->bytes / 2)
        return false;
    share->verdict = VERDICT_GROWING;
    share->is_suppressed = suppressions_match(judging->leaks->suppressions, analysis, &counter_set->key);
    share->bytes_per_second = (uint64_t)((double)site->trend.bytes_per_second *
                                             (double)(own->bytes - own->first_bytes) / (double)site->gained +
                                         0.5);
    /* Use the amount at the top of the rise, since the program may have freed it all on its way out. Within a window,
     * only what was gained there counts. */
    struct amount held = {own->blocks, own->bytes};
    if (analysis->filter.windowed)
        held = (struct amount){own->blocks - MIN(own->first_blocks, own->blocks), own->bytes - own->first_bytes};
    if (held.bytes > lost.bytes + share->amount.bytes && held.blocks > lost.blocks)
        share->amount = (struct amount){MAX(held.blocks - lost.blocks, share->amount.blocks), held.bytes - lost.bytes};
    return true;
}

/* Splits a counter set's live blocks among the verdicts. The process may have run on after the scan, so lost blocks,
 * which cannot have been freed, are taken first. Blocks beyond those that the scan saw are unscanned. */
static void route(struct group_builder *builder, const struct counter_set *counter_set, uint32_t number, void *context)
{
    struct judging *judging = context;
    uint32_t index = number < judging->kept.keys.count ? judging->scanned_by_counter_set[number] : 0;
    struct scanned none = {0};
    struct scanned *scanned = index ? &judging->scanned.items[index - 1] : &none;
    struct share rest = {VERDICT_UNSCANNED, false, {counter_set->live_blocks, counter_set->live_bytes}, 0};
    struct amount lost = {0};

    /* A scan treats the memory of a sampled heap as roots, so its blocks count as reachable. */
    if (judging->kept.scan.exists && judging->kept.process->heaps.items[counter_set->key.heap].sample_bytes)
        rest.verdict = VERDICT_REACHABLE;
    for (enum verdict verdict = VERDICT_LOST; verdict <= VERDICT_REACHABLE; verdict++) {
        if (verdict == VERDICT_POSSIBLE && find_growth(judging, counter_set, number, lost, &rest))
            break;
        for (int is_suppressed = false; index && is_suppressed <= true; is_suppressed++) {
            struct share share = {verdict, is_suppressed, take(&rest.amount, scanned->amounts[is_suppressed][verdict]),
                                  0};

            scanned->rows[is_suppressed][verdict] = place(judging, builder, counter_set->key, share);
            amount_add(&lost, share.amount.blocks, share.amount.bytes);
        }
    }
    uint32_t row = rest.amount.blocks ? place(judging, builder, counter_set->key, rest) : 0;
    if (rest.verdict != VERDICT_GROWING)
        return;
    if (row && !rest.is_suppressed)
        judging->leaks->scanned_growing_bytes +=
            scanned->amounts[false][VERDICT_POSSIBLE].bytes + scanned->amounts[false][VERDICT_REACHABLE].bytes;
    scanned->rows[false][VERDICT_POSSIBLE] = row;
    scanned->rows[true][VERDICT_POSSIBLE] = row;
    scanned->rows[false][VERDICT_REACHABLE] = row;
}

static void keep_scan(struct judging *judging)
{
    struct kept_scan *kept = &judging->kept;

    kept->rows = memory_allocate(kept->scan.blocks.count + 1, sizeof *kept->rows);
    for (size_t index = 0; index < kept->scan.blocks.count; index++) {
        const struct scanned_block *block = &kept->scan.blocks.items[index];

        if (filter_has_moment(&judging->leaks->groups->analysis->filter, block->allocated_ms))
            kept->rows[index] = judging->scanned.items[judging->scanned_by_counter_set[block->counter_set] - 1]
                                    .rows[judging->is_suppressed[index]][block->verdict];
    }
    *VECTOR_ADD(&judging->leaks->scans) = *kept;
    *kept = (struct kept_scan){0};
}

static bool add_process(struct leaks *leaks, const struct process *process, struct error *error)
{
    struct analysis *analysis = leaks->groups->analysis;
    enum grouping by = leaks->groups->query.by;
    CLEANUP(judging_deinit)
    struct judging judging = {
        .leaks = leaks,
        .kept.process = process,
        .sites = {.analysis = analysis, .query.by = by == BY_PYTHON || by == BY_STACK ? by : BY_SITE},
        .growth.groups = &judging.sites,
        .threads_counted = memory_allocate(process->threads.count + 1, sizeof(bool)),
    };
    const struct stored_scan *scan = &judging.kept.scan;

    if (!stored_scan_load(&judging.kept.scan, analysis->recording, process, error) ||
        (scan->exists && !recording_load_counter_set_keys(analysis->recording, process, &judging.kept.keys, error)) ||
        !count_scanned_blocks(&judging, error) || !growth_add_process(&judging.growth, process, error) ||
        !groups_route_process(leaks->groups, process, route, &judging, error))
        return false;
    if (!scan->exists) {
        if (leaks_needs_scan(process))
            leaks->unscanned_processes++;
        return true;
    }
    leaks->scanned_processes++;
    if (!scan->row.at_exit && (!leaks->oldest_live_scan_ms || scan->row.ms < leaks->oldest_live_scan_ms))
        leaks->oldest_live_scan_ms = scan->row.ms;
    if (leaks->keeps_scans)
        keep_scan(&judging);
    return true;
}

bool leaks_add_all(struct leaks *leaks, struct error *error)
{
    struct analysis *analysis = leaks->groups->analysis;

    leaks->groups->query.about = LIVE_BLOCKS;
    VECTOR_EACH (process, &analysis->recording->processes)
        if (filter_has_process(&analysis->filter, process) && !add_process(leaks, process, error))
            return false;
    return true;
}

void leaks_deinit(struct leaks *leaks)
{
    VECTOR_EACH (kept, &leaks->scans)
        kept_scan_deinit(kept);
    VECTOR_FREE(&leaks->scans);
}

static bool has_failed_to_scan(const struct recording *recording, const struct process *process)
{
    VECTOR_EACH (warning, &recording->warnings)
        if (warning->process_id == process->row.id && text_starts_with(warning->message, SCAN_FAILURE))
            return true;
    return false;
}

bool leaks_can_scan(const struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;

    if (!recording->being_written || !recording->socket || recording->scans_only_at_exit)
        return false;
    VECTOR_EACH (process, &recording->processes)
        if (process->row.ended_ms == STORE_UNKNOWN && !process->row.sample_bytes &&
            filter_has_process(&analysis->filter, process) && !has_failed_to_scan(recording, process))
            return true;
    return false;
}
