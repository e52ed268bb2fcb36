#include "analysis/findings/line_table.h"

#include <sys/param.h>

#include "analysis/growth/imports.h"
#include "base/text.h"

enum { OLD_ARENA_CLASS = 18, ARENA_CLASS = 20 }; /* 256 KiB and 1 MiB */

struct grouping_state {
    struct line_table *table;
    struct analysis *analysis;
    struct map place_by_site;
    struct interner places;
    struct map row_by_place;
};

/* A comprehension is a function of its own before Python 3.12, on the same line as the code around it. */
static uint32_t find_place(struct grouping_state *state, uint32_t stack_id)
{
    struct owner owner = attribution_find_user_line(state->analysis->attribution, stack_id);
    uint32_t place = map_get(&state->place_by_site, owner.site_id);

    if (place)
        return place;
    struct frame frame = analysis_frame(state->analysis, owner.position);
    AUTO_FREE char *name =
        frame.python && frame.file ? text_format("%u %s", frame.line, frame.file) : text_format("%u", owner.site_id);
    place = interner_add_text(&state->places, name);
    map_put(&state->place_by_site, owner.site_id, place);
    return place;
}

static enum line_memory find_memory(struct analysis *analysis, const struct heap_row *heap,
                                    const struct counter_set_key *key)
{
    if (heap->kind != HEAP_KIND_MAPPINGS)
        return LINE_BLOCKS;
    bool has_arena_size = key->size_class == ARENA_CLASS || key->size_class == OLD_ARENA_CLASS;
    uint32_t binary_id = stack_table_address(&analysis->stacks, key->stack_id)->binary_id;

    return has_arena_size && analysis_is_interpreter(analysis, binary_id) ? LINE_ARENAS : LINE_MAPPINGS;
}

static void group_counter_sets(struct line_table *table, struct analysis *analysis)
{
    const struct history *history = table->trends.history;
    struct grouping_state state = {.table = table, .analysis = analysis};
    struct owner owner;

    for (size_t number = 0; number < history->keys.count; number++) {
        const struct counter_set_key *key = &history->keys.items[number];
        const struct heap_row *heap = &history->process->heaps.items[key->heap];

        if ((key->pool && !analysis->filter.heap) || key->of_file || !filter_has_heap(&analysis->filter, heap) ||
            ((analysis->filter.module || analysis->filter.under) &&
             !analysis_has_stack(analysis, key->stack_id, &owner)))
            continue;
        enum line_memory memory = find_memory(analysis, heap, key);
        uint32_t place = memory == LINE_ARENAS ? 0 : find_place(&state, key->stack_id);
        uint64_t row_key = (uint64_t)place * LINE_MEMORIES + memory;
        if (!map_get(&state.row_by_place, row_key)) {
            *VECTOR_ADD(&table->lines) = (struct line){.memory = memory, .place = place};
            VECTOR_ADD(&table->trends.rows);
            map_put(&state.row_by_place, row_key, (uint32_t)table->lines.count);
        }
        table->trends.counter_sets[number].row = map_get(&state.row_by_place, row_key);
    }
    map_deinit(&state.place_by_site);
    map_deinit(&state.row_by_place);
    interner_deinit(&state.places);
}

static void add_block(struct amount *amount, const struct scanned_block *block)
{
    amount->blocks++;
    amount->bytes += block->size;
}

/* Each block comes after the one that holds it. */
static void count_lost(struct line_table *table, const struct scan *scan, const bool *is_suppressed,
                       const struct filter *filter)
{
    const struct history *history = table->trends.history;
    const struct tracked_counter_set *counter_sets = table->trends.counter_sets;
    AUTO_FREE uint32_t *causes =
        memory_allocate(scan->blocks.count, sizeof *causes); /* by block: a counter set plus one */
    AUTO_FREE uint64_t *caused = memory_allocate(history->keys.count, sizeof *caused);

    for (size_t index = 0; index < scan->blocks.count; index++) {
        const struct scanned_block *block = &scan->blocks.items[index];
        uint32_t own = verdict_is_finding(block->verdict) ? history_find_counter_set(history, block->counter_set) : 0;
        bool is_held = block->verdict == VERDICT_INDIRECT && block->holder && !block->held_by_root;

        if (!own || !counter_sets[own - 1].row)
            continue;
        causes[index] = is_held && causes[block->holder - 1] ? causes[block->holder - 1] : own;
        if (is_suppressed[index] || !leak_is_in_window(filter, block))
            continue;
        uint32_t cause = causes[index] - 1;
        struct line *blamed = &table->lines.items[counter_sets[cause].row - 1];
        add_block(&table->lines.items[counter_sets[own - 1].row - 1].lost, block);
        caused[cause] += block->size;
        if (!blamed->lost_with.blocks || caused[cause] > caused[blamed->lost_counter_set])
            blamed->lost_counter_set = cause;
        add_block(&blamed->lost_with, block);
    }
}

static bool add_scan(struct line_table *table, struct analysis *analysis, struct suppressions *suppressions,
                     struct error *error)
{
    const struct history *history = table->trends.history;
    CLEANUP(scan_deinit) struct scan scan = {0};

    if (!scan_load(&scan, analysis->recording, history->process, error))
        return false;
    AUTO_FREE bool *is_suppressed =
        leaks_find_suppressed(&scan, &history->recorded_keys, analysis, suppressions, error);
    if (is_suppressed)
        count_lost(table, &scan, is_suppressed, &analysis->filter);
    table->is_scanned = scan.exists;
    return is_suppressed;
}

static void count_suppressed_gains(struct line_table *table, struct analysis *analysis,
                                   struct suppressions *suppressions)
{
    const struct row_trends *trends = &table->trends;

    for (size_t number = 0; number < trends->history->keys.count; number++) {
        const struct tracked_counter_set *counter_set = &trends->counter_sets[number];

        if (counter_set->row && counter_set_gain(counter_set) &&
            trend_rose(&trends->rows.items[counter_set->row - 1].trend) &&
            suppressions_match(suppressions, analysis, &trends->history->keys.items[number]))
            table->lines.items[counter_set->row - 1].suppressed_gain += counter_set_gain(counter_set);
    }
}

static bool has_several_lines(const struct line_table *table, const struct period *period)
{
    uint32_t first_place = 0;

    VECTOR_EACH (level, &period->levels) {
        const struct tracked_counter_set *counter_set = &table->trends.counter_sets[level->counter_set];
        uint32_t place = level->allocated && counter_set->row && !counter_set->is_one_off
                             ? table->lines.items[counter_set->row - 1].place
                             : 0;

        if (place && first_place && place != first_place)
            return true;
        first_place = first_place ? first_place : place;
    }
    return false;
}

/* Each quarter of the rise must have a period in which more than one line allocated. */
static void find_company(struct line_table *table)
{
    enum { QUARTERS = 4 };
    VECTOR(int64_t) shared_ms = {0};

    VECTOR_EACH (period, &table->trends.history->periods)
        if (has_several_lines(table, period))
            *VECTOR_ADD(&shared_ms) = period->start_ms;
    VECTOR_EACH (row, &table->trends.rows) {
        int64_t length_ms = row->trend.to_ms - row->trend.from_ms;
        unsigned quarters = 0;

        for (size_t index = 0; trend_rose(&row->trend) && index < shared_ms.count; index++)
            if (shared_ms.items[index] >= row->trend.from_ms && shared_ms.items[index] < row->trend.to_ms)
                quarters |= 1U << (shared_ms.items[index] - row->trend.from_ms) * QUARTERS / length_ms;
        table->lines.items[row - table->trends.rows.items].has_company = quarters == (1U << QUARTERS) - 1;
    }
    VECTOR_FREE(&shared_ms);
}

bool line_table_load(struct line_table *table, struct analysis *analysis, const struct process *process,
                     struct suppressions *suppressions, struct error *error)
{
    const struct history *history = history_find(analysis, process, error);

    if (!history)
        return false;
    row_trends_init(&table->trends, history);
    group_counter_sets(table, analysis);
    imports_flag_one_offs(&table->trends, analysis);
    row_trends_judge(&table->trends);
    table->repetitions = row_trends_find_repetitions(&table->trends);
    count_suppressed_gains(table, analysis, suppressions);
    find_company(table);
    return add_scan(table, analysis, suppressions, error);
}

void line_table_deinit(struct line_table *table)
{
    row_trends_deinit(&table->trends);
    VECTOR_FREE(&table->lines);
    free(table->repetitions);
}
