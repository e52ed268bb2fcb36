#include "analysis/findings/blocks.h"

#include "analysis/findings/advice.h"
#include "analysis/findings/contents.h"
#include "analysis/rss/resident.h"
#include "base/constants.h"
#include "base/text.h"
#include "base/units.h"
#include "store/tables/collected_garbage.h"

enum {
    /* Growth is trivial below a threshold that follows the largest heap's peak. A small native program has 1/20 of its
     * peak, from 16 KiB to 1 MiB, and a Python program 1 MiB. A large program has 1/200, up to 4 MiB. */
    SMALL_PROGRAM_SHARE = 20,
    LARGE_PROGRAM_SHARE = 200,
    LEAST_NATIVE_GROWTH = 16 << 10,
    USUAL_LEAST_GROWTH = 1 << 20,
    ALWAYS_NOTABLE_GROWTH = 4 << 20,
    /* Memory that has stopped growing, or that comes and goes as garbage, must be larger to be a finding. */
    LEAST_STOPPED_BYTES = 8 << 20,
    LEAST_STOPPED_SHARE = 10,
    LEAST_GARBAGE_BYTES = 16 << 20,
    LEAST_LARGE_SHARE = 4,
    /* The interpreter and its libraries lose a little once, which the user can do nothing about. */
    LEAST_PYTHON_LOSS = 64 << 10,
    /* A model's layers are made by a few calls through one stack, and a leak by many; see is_set_up. */
    FEW_CALLS = 4,
    FEW_CALLS_ALONE = 8,
    MANY_CALLS = 32,
    MANY_LINES = 64,               /* growth that is spread over this many lines is not a script's set-up */
    BUSY_CALLS_PER_SECOND = 20000, /* a line that loads data does not wait between its calls */
    SMALLER_CLASSES = 4,           /* blocks a sixteenth the size of a line's main ones are not counted */
};

/* The least part of all the process's work that a rise must take, so as not to count as set-up. */
static const double least_share_in_loop = 0.05;
static const double least_share_alone = 0.125;
static const double least_share_if_released = 0.25;
static const double least_share_alone_and_busy = 0.6;
static const double half = 0.5;

struct search {
    struct finding_list *list;
    struct analysis *analysis;
    const struct line_table *table;
    const struct rss_breakdown *breakdown;
    const struct process_history *history;
    uint64_t peak_bytes; /* the highest peak of any heap but mappings */
    uint64_t least_growth;
    bool has_python;
    bool *is_listed; /* by row */
};

static const struct heap_row *find_heap(const struct search *search, uint32_t counter_set)
{
    return &search->history->process->heaps.items[search->history->keys.items[counter_set].heap];
}

/* Whether a rise is only set-up. Loading data and building a model raise memory too, but once. They differ from a leak
 * by making few calls, by being all that the program does meanwhile, or by being a small part of its work. */
static bool is_set_up(const struct search *search, size_t row)
{
    const struct trend *trend = &search->table->trends.rows.items[row].trend;
    const struct repetition *repetition = &search->table->repetitions[row];
    bool is_in_loop = search->table->lines.items[row].is_in_loop;

    if (repetition->calls < FEW_CALLS ||
        (repetition->calls < FEW_CALLS_ALONE && !is_in_loop && MIN(trend->work_share, trend->call_share) < half))
        return true;
    if (trend->kind == TREND_GROWING)
        return repetition->calls < MANY_CALLS && repetition->lasting_share < half;
    if (repetition->calls < MANY_CALLS)
        return !is_in_loop || trend->work_share < half || trend->is_released;
    if (trend->is_released)
        return !is_in_loop || trend->work_share < least_share_if_released ||
               trend->gained < search->peak_bytes / LEAST_LARGE_SHARE;
    if (is_in_loop)
        return trend->work_share < least_share_in_loop && trend->call_share < half;
    return trend->work_share <
           (trend->calls_per_second >= BUSY_CALLS_PER_SECOND ? least_share_alone_and_busy : least_share_alone);
}

/* How much of what a row's mappings gained was resident. */
static uint64_t measure_resident_gain(const struct search *search, size_t row)
{
    const struct row_trends *trends = &search->table->trends;
    double resident = 0;

    for (uint32_t number = 0; number < search->history->keys.count; number++) {
        uint64_t gain =
            trends->counter_sets[number].row == row + 1 ? counter_set_gain(&trends->counter_sets[number]) : 0;

        if (!gain)
            continue;
        const struct resident_series *series =
            resident_find(&search->breakdown->history, RESIDENT_BLOCKS, find_heap(search, number)->name,
                          search->history->keys.items[number].stack_id);
        struct resident_point point = resident_at(series, trends->rows.items[row].trend.to_ms);
        resident += (double)gain * (point.bytes ? (double)point.resident_bytes / (double)point.bytes : 1);
    }
    return (uint64_t)resident;
}

static bool is_sampled(const struct search *search, size_t row)
{
    const struct row_trends *trends = &search->table->trends;
    uint64_t sampled = 0;

    for (uint32_t number = 0; number < search->history->keys.count; number++)
        if (trends->counter_sets[number].row == row + 1 &&
            history_sample_bytes(search->history, search->history->keys.items[number].heap))
            sampled += counter_set_gain(&trends->counter_sets[number]);
    return sampled > trends->rows.items[row].gained / PERCENT;
}

/* An object often has a small block beside its large one, and would count twice. So blocks that are much smaller than
 * the heaviest stack's are left out, if they are little of the gain. */
static uint64_t count_gained_blocks(const struct search *search, size_t row)
{
    const struct counter_set_key *keys = search->history->keys.items;
    uint8_t main_class = keys[search->table->repetitions[row].heaviest_counter_set].size_class;
    struct amount large = {0};
    struct amount small = {0};

    for (uint32_t number = 0; number < search->history->keys.count; number++) {
        const struct tracked_counter_set *counter_set = &search->table->trends.counter_sets[number];
        struct amount *sum = keys[number].size_class + SMALLER_CLASSES > main_class ? &large : &small;

        if (counter_set->row != row + 1 || counter_set->is_one_off)
            continue;
        amount_add(sum, counter_set->blocks - counter_set->first_blocks, counter_set_gain(counter_set));
    }
    uint64_t blocks = large.blocks + (small.bytes > large.bytes / LEAST_LARGE_SHARE ? small.blocks : 0);
    return (int64_t)blocks > 0 ? blocks : 0;
}

static struct finding *add_at(struct search *search, enum finding_kind kind, uint64_t bytes, uint32_t counter_set)
{
    struct finding *finding = finding_add(search->list, kind, search->history->process, bytes);

    finding->heap = find_heap(search, counter_set)->name;
    finding->line_row = search->table->trends.counter_sets[counter_set].row;
    finding_locate(finding, search->analysis, search->history->keys.items[counter_set].stack_id);
    return finding;
}

static void set_trend(struct finding *finding, const struct trend *trend)
{
    double share = (double)MIN(finding->bytes, trend->gained) / (double)MAX(trend->gained, 1);
    double seconds = (double)MAX(trend->to_ms - trend->from_ms, 1) / MS_PER_SECOND;

    finding->is_rising = trend->kind == TREND_GROWING;
    finding->from_ms = trend->from_ms;
    finding->to_ms = trend->to_ms;
    finding->bytes_per_second = finding->is_rising ? (uint64_t)((double)trend->bytes_per_second * share)
                                                   : (uint64_t)((double)finding->bytes / seconds * trend->work_share);
}

static void add_lost(struct search *search, size_t row)
{
    const struct line *line = &search->table->lines.items[row];
    const struct trend *trend = &search->table->trends.rows.items[row].trend;

    if (!line->lost_with.blocks)
        return;
    struct finding *finding = add_at(search, FINDING_LOST, line->lost_with.bytes, line->lost_counter_set);
    finding->blocks = line->lost_with.blocks;
    if (trend->kind == TREND_GROWING && line->lost.bytes >= trend->gained / 2) {
        set_trend(finding, trend);
        finding->bytes_per_second =
            (uint64_t)((double)finding->bytes_per_second * MAX((double)finding->bytes / (double)trend->gained, 1));
    }
    finding->is_trivial =
        search->analysis->stacks.has_python && finding->bytes < LEAST_PYTHON_LOSS && finding->blocks < MANY_CALLS;
    search->is_listed[row] |= !finding->is_trivial;
    finding->headline = text_copy("is lost");
    if (finding->line.python)
        finding_advise(finding, "The native code beneath this line dropped these blocks without freeing them. If it "
                                "has a function that closes or frees what it returns, call that; if not, report it.");
    else
        finding_advise(finding, "Nothing points to these blocks any more. Free each before its last pointer goes.");
    contents_describe(finding, search->analysis, &search->breakdown->history);
}

static void advise_on_growth(struct finding *finding, const struct search *search, size_t row)
{
    if (advice_add_for_stack(finding, search->analysis)) {
        contents_describe(finding, search->analysis, &search->breakdown->history);
        return;
    }
    if (search->table->trends.rows.items[row].history.is_import)
        finding_advise(finding, "This line goes on importing or loading modules. Load each one once, and keep it.");
    else if (finding->blocks && finding->blocks < FEW_CALLS_ALONE &&
             search->table->repetitions[row].calls > 2 * finding->blocks)
        finding_guess(finding, "This line makes one buffer or container ever larger. Drop what is no longer needed "
                               "from it, or write that out.");
    else if (finding->line.python)
        finding_guess(finding, "Find the list, dict or cache that keeps what this line makes, and bound or clear it.");
    else if (search->table->is_scanned)
        finding_guess(finding, "The program keeps these blocks. Bound the container that they go into, or free each "
                               "when it is no longer needed.");
    else
        finding_guess(finding, "Free each of these blocks when it is no longer needed, or bound the container that "
                               "they go into.");
    contents_describe(finding, search->analysis, &search->breakdown->history);
    if (finding->kind == FINDING_GREW)
        finding_advise(finding, "If this is data that is meant to stay, nothing is wrong.");
}

/* The line that happens to open an arena says nothing about whose objects fill it, so no line is named. */
static void describe_arenas(struct finding *finding)
{
    finding->line = (struct frame){0};
    finding->is_inferred = false;
    finding->blocks = 0;
    finding->line_row = 0;
    finding->what = text_copy("small Python objects");
    finding->is_vague = true;
    finding_guess(finding, "This recording does not say which line makes them. Record again with default options.");
}

static char *describe_growth(const struct trend *trend)
{
    if (trend->kind == TREND_GROWING)
        return text_copy("keeps growing");
    return text_format("piled up from %s to %s, and %s", duration_format(trend->from_ms).text,
                       duration_format(trend->to_ms).text,
                       trend->is_released ? "was freed only afterwards" : "was kept while other work went on");
}

static uint64_t find_least_bytes(const struct search *search, const struct trend *trend)
{
    return trend->kind == TREND_GROWING ? search->least_growth
                                        : MAX(LEAST_STOPPED_BYTES, search->peak_bytes / LEAST_STOPPED_SHARE);
}

static void add_growth(struct search *search, size_t row)
{
    const struct line *line = &search->table->lines.items[row];
    const struct trend *trend = &search->table->trends.rows.items[row].trend;
    uint64_t elsewhere = line->lost.bytes + line->suppressed_gain;

    if (!trend_rose(trend) || elsewhere >= trend->gained - trend->gained / LEAST_STOPPED_SHARE ||
        is_set_up(search, row))
        return;
    uint64_t least_bytes = find_least_bytes(search, trend);
    uint64_t bytes = trend->gained - elsewhere;
    uint64_t resident =
        line->memory == LINE_MAPPINGS && bytes >= least_bytes ? measure_resident_gain(search, row) : bytes;
    bytes = MIN(bytes, resident);
    if (bytes < least_bytes && trend->kind != TREND_GROWING)
        return;
    struct finding *finding = add_at(search, trend->kind == TREND_GROWING ? FINDING_GROWING : FINDING_GREW, bytes,
                                     search->table->repetitions[row].heaviest_counter_set);
    set_trend(finding, trend);
    finding->is_trivial = bytes < least_bytes;
    if (finding->is_trivial)
        return;
    search->is_listed[row] = true;
    finding->blocks = count_gained_blocks(search, row);
    finding->blocks -= MIN(finding->blocks, line->lost.blocks);
    finding->is_estimate = is_sampled(search, row);
    finding->headline = describe_growth(trend);
    if (line->memory == LINE_ARENAS)
        describe_arenas(finding);
    else
        advise_on_growth(finding, search, row);
}

/* What Python's collector freed of one row, and the counter set that has most of it. */
struct collection {
    uint64_t bytes;
    uint64_t heaviest_bytes;
    uint32_t heaviest_counter_set;
};

static bool add_up_collections(struct collection *rows, const struct search *search, struct error *error)
{
    AUTO_FREE_VECTOR struct collected_rows collected = {0};
    CLEANUP(map_deinit) struct map unplaced = {0}; /* by heap and stack: an index plus one */

    if (!collected_garbage_load(&collected, search->analysis->recording, search->history->process, error))
        return false;
    VECTOR_EACH (item, &collected)
        map_put(&unplaced, map_key_of_pair(item->heap, item->stack_id), (uint32_t)(item - collected.items + 1));
    for (uint32_t number = 0; collected.count && number < search->history->keys.count; number++) {
        const struct counter_set_key *key = &search->history->keys.items[number];
        uint32_t row = search->table->trends.counter_sets[number].row;
        uint32_t found = row ? map_get(&unplaced, map_key_of_pair(key->heap, key->stack_id)) : 0;

        if (!found || search->history->is_import.items[number])
            continue;
        map_remove(&unplaced, map_key_of_pair(key->heap, key->stack_id));
        uint64_t bytes = collected.items[found - 1].bytes;
        struct collection *collection = &rows[row - 1];
        collection->bytes += bytes;
        if (bytes > collection->heaviest_bytes)
            *collection = (struct collection){collection->bytes, bytes, number};
    }
    return true;
}

/* A sawtooth is not growth. But if the collector makes it fall, each tooth is garbage that waited to be freed. Returns
 * whether a finding was added. */
static bool add_garbage(struct search *search, size_t row, const struct collection *collection)
{
    const struct row_trend *line = &search->table->trends.rows.items[row];
    struct swings swings = trend_find_swings(&line->history);

    /* A single tooth looks like a rise that was torn down, so it is garbage only if the next tooth has begun. */
    if (trend_rose(&line->trend) && (!swings.resumes || line->trend.gained / 2 > swings.largest))
        return false;
    if (swings.largest < MAX(LEAST_GARBAGE_BYTES, search->peak_bytes / LEAST_LARGE_SHARE) ||
        collection->bytes < swings.largest * swings.count / 2 || search->is_listed[row])
        return false;
    struct finding *finding = add_at(search, FINDING_GARBAGE, swings.largest, collection->heaviest_counter_set);
    search->is_listed[row] = true;
    finding->suppressible_stack_id = finding->stack_id;
    finding->is_estimate =
        history_sample_bytes(search->history, search->history->keys.items[collection->heaviest_counter_set].heap);
    finding->headline = text_copy(GARBAGE_HEADLINE);
    finding_guess(finding, "These objects are in reference cycles, and the collector counts objects, not bytes. Break "
                           "the cycle, for example with a weakref, or call gc.collect().");
    contents_describe(finding, search->analysis, &search->breakdown->history);
    return true;
}

/* Puts the counter sets of all the lines that have too little to list in one row. */
static void gather_small_lines(struct row_trends *rest, const struct search *search)
{
    const struct row_trends *lines = &search->table->trends;

    row_trends_init(rest, search->history);
    VECTOR_ADD(&rest->rows);
    for (size_t number = 0; number < search->history->keys.count; number++) {
        uint32_t row = lines->counter_sets[number].row;
        const struct line *line = row ? &search->table->lines.items[row - 1] : NULL;

        rest->counter_sets[number].row = line && line->memory == LINE_BLOCKS && !search->is_listed[row - 1] &&
                                         !line->suppressed_gain && !lines->counter_sets[number].is_one_off &&
                                         lines->rows.items[row - 1].gained < search->least_growth;
    }
}

/* A script that makes one thing after another also rises all the time. So it counts as growth only if the lines each
 * keep growing, or if there are very many of them. */
static bool is_scattered_growth(const struct row_trends *rest, const struct search *search)
{
    const struct row_trends *lines = &search->table->trends;
    const struct trend *trend = &rest->rows.items->trend;
    AUTO_FREE bool *has_gained = memory_allocate(lines->rows.count + 1, sizeof *has_gained);
    size_t gainers = 0;
    uint64_t growing = 0;

    for (size_t number = 0; number < search->history->keys.count; number++) {
        uint32_t row = lines->counter_sets[number].row;

        if (!rest->counter_sets[number].row || !counter_set_gain(&rest->counter_sets[number]) || has_gained[row - 1])
            continue;
        has_gained[row - 1] = true;
        gainers++;
        growing += lines->rows.items[row - 1].trend.kind == TREND_GROWING ? lines->rows.items[row - 1].trend.gained : 0;
    }
    return trend->kind == TREND_GROWING && trend->gained >= 2 * search->least_growth &&
           (growing >= trend->gained / 2 || (gainers >= MANY_LINES && trend->gained >= LEAST_STOPPED_BYTES));
}

/* Growth may be spread so thinly that no line has enough of it, as in code that is compiled afresh for each request. */
static void add_scattered(struct search *search)
{
    CLEANUP(row_trends_deinit) struct row_trends rest;

    gather_small_lines(&rest, search);
    row_trends_judge(&rest);
    if (!is_scattered_growth(&rest, search))
        return;
    const struct trend *trend = &rest.rows.items->trend;
    AUTO_FREE struct repetition *repetition = row_trends_find_repetitions(&rest);
    struct finding *finding = add_at(search, FINDING_GROWING, trend->gained, repetition->heaviest_counter_set);
    set_trend(finding, trend);
    finding->line_row = 0;
    finding->headline = text_copy("keeps growing");
    finding->what = text_copy("blocks from many lines, of which this has most");
    finding_guess(finding, "No one line stands out, so look for what keeps the results of them all: a list of "
                           "requests, of results, or of compiled code.");
    /* The trivial findings of single lines are part of this one. */
    for (size_t end = search->list->count; end > 0; end--) {
        struct finding *other = &search->list->items[end - 1];

        if (other->is_trivial && other->kind == FINDING_GROWING && other->process == search->history->process)
            finding_remove(search->list, other);
    }
}

static void add_up_unlisted_memory(struct unlisted_memory *unlisted, const struct search *search)
{
    const struct row_trends *trends = &search->table->trends;
    const struct row_trend *largest = NULL;
    uint64_t heaviest = 0;

    VECTOR_EACH (row, &trends->rows) {
        size_t index = (size_t)(row - trends->rows.items);
        uint64_t bytes = search->is_listed[index] ? 0 : row->bytes - row->one_off_bytes;

        if (search->table->lines.items[index].memory != LINE_BLOCKS)
            continue;
        unlisted->import_bytes += row->one_off_bytes;
        largest = bytes > unlisted->largest_bytes ? row : largest;
        unlisted->largest_bytes = MAX(unlisted->largest_bytes, bytes);
    }
    for (size_t number = 0; largest && number < search->history->keys.count; number++) {
        const struct tracked_counter_set *counter_set = &trends->counter_sets[number];

        if (counter_set->row == largest - trends->rows.items + 1 && !counter_set->is_one_off &&
            counter_set->bytes > heaviest) {
            heaviest = counter_set->bytes;
            unlisted->largest_stack_id = search->history->keys.items[number].stack_id;
        }
    }
}

static void measure_process(struct search *search)
{
    VECTOR_EACH (heap, &search->history->process->heaps)
        if (heap->kind != HEAP_KIND_MAPPINGS)
            search->peak_bytes = MAX(search->peak_bytes, heap->peak_bytes);
    VECTOR_EACH (key, &search->history->keys) {
        if (search->has_python || !search->analysis->stacks.has_python)
            break;
        search->has_python = attribution_find_python(search->analysis->attribution, key->stack_id).position.node;
    }
    uint64_t of_small = MIN(MAX(search->peak_bytes / SMALL_PROGRAM_SHARE, LEAST_NATIVE_GROWTH), USUAL_LEAST_GROWTH);
    uint64_t of_large = MIN(search->peak_bytes / LARGE_PROGRAM_SHARE, ALWAYS_NOTABLE_GROWTH);
    search->least_growth = MAX(search->has_python ? USUAL_LEAST_GROWTH : of_small, of_large);
}

bool findings_add_blocks(struct finding_list *list, struct unlisted_memory *unlisted, struct analysis *analysis,
                         const struct line_table *table, const struct rss_breakdown *breakdown, struct error *error)
{
    AUTO_FREE bool *is_listed = memory_allocate(table->lines.count + 1, sizeof *is_listed);
    AUTO_FREE struct collection *collections = memory_allocate(table->lines.count + 1, sizeof *collections);
    struct search search = {list, analysis, table, breakdown, table->trends.history, .is_listed = is_listed};

    measure_process(&search);
    if (!add_up_collections(collections, &search, error))
        return false;
    for (size_t row = 0; row < table->lines.count; row++) {
        add_lost(&search, row);
        if (!collections[row].bytes || !add_garbage(&search, row, &collections[row]))
            add_growth(&search, row);
    }
    add_scattered(&search);
    add_up_unlisted_memory(unlisted, &search);
    return true;
}
