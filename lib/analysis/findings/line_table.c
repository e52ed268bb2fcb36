#include "analysis/findings/line_table.h"

#include "analysis/growth/history_loader.h"
#include "analysis/growth/imports.h"

enum { OLD_ARENA_CLASS = 18, ARENA_CLASS = 20 }; /* 256 KiB and 1 MiB */

static enum line_memory find_memory(struct analysis *analysis, const struct heap_row *heap,
                                    const struct counter_set_key *key)
{
    if (heap->kind != HEAP_KIND_MAPPINGS)
        return LINE_BLOCKS;
    bool has_arena_size = key->size_class == ARENA_CLASS || key->size_class == OLD_ARENA_CLASS;
    uint32_t binary_id = stack_tree_address(&analysis->stacks, key->stack_id)->binary_id;

    return has_arena_size && analysis_is_interpreter(analysis, binary_id) ? LINE_ARENAS : LINE_MAPPINGS;
}

static void group_counter_sets(struct line_table *table, struct analysis *analysis)
{
    const struct process_history *history = table->trends.history;
    CLEANUP(map_deinit) struct map row_numbers = {0};

    for (size_t number = 0; number < history->keys.count; number++) {
        const struct counter_set_key *key = &history->keys.items[number];
        const struct heap_row *heap = &history->process->heaps.items[key->heap];

        if ((key->pool && !analysis->filter.heap) || key->of_file || !filter_has_heap(&analysis->filter, heap) ||
            !analysis_has_stack(analysis, key->stack_id, NULL))
            continue;
        enum line_memory memory = find_memory(analysis, heap, key);
        uint32_t line_id =
            memory == LINE_ARENAS ? 0 : attribution_find_user_line(analysis->attribution, key->stack_id).line_id;
        uint32_t row = map_number(&row_numbers, map_key_of_pair(line_id, memory));
        if (row > table->lines.count) {
            *VECTOR_ADD(&table->lines) = (struct line){.memory = memory, .line_id = line_id};
            VECTOR_ADD(&table->trends.rows);
        }
        table->trends.counter_sets[number].row = row;
    }
}

/* Blames each lost block on the line of the lost block at the head of its chain. A block comes after its holder. */
static void count_lost(struct line_table *table, const struct stored_scan *scan, const bool *is_suppressed,
                       const struct filter *filter)
{
    const struct process_history *history = table->trends.history;
    const struct tracked_counter_set *counter_sets = table->trends.counter_sets;
    /* By block, the counter set to blame plus one; and by counter set, the bytes that it is blamed for. */
    AUTO_FREE uint32_t *causes = memory_allocate(scan->blocks.count, sizeof *causes);
    AUTO_FREE uint64_t *caused = memory_allocate(history->keys.count, sizeof *caused);

    for (size_t index = 0; index < scan->blocks.count; index++) {
        const struct scanned_block *block = &scan->blocks.items[index];
        uint32_t own = verdict_is_finding(block->verdict) ? history_find_counter_set(history, block->counter_set) : 0;
        bool is_held = block->verdict == VERDICT_INDIRECT && block->holder && !block->held_by_root;

        if (!own || !counter_sets[own - 1].row)
            continue;
        causes[index] = is_held && causes[block->holder - 1] ? causes[block->holder - 1] : own;
        if (is_suppressed[index] || !filter_has_moment(filter, block->allocated_ms))
            continue;
        uint32_t cause = causes[index] - 1;
        struct line *blamed = &table->lines.items[counter_sets[cause].row - 1];
        amount_add(&table->lines.items[counter_sets[own - 1].row - 1].lost, 1, block->size);
        caused[cause] += block->size;
        if (!blamed->lost_with.blocks || caused[cause] > caused[blamed->lost_counter_set])
            blamed->lost_counter_set = cause;
        amount_add(&blamed->lost_with, 1, block->size);
    }
}

static bool add_scan(struct line_table *table, struct analysis *analysis, struct suppressions *suppressions,
                     struct error *error)
{
    const struct process_history *history = table->trends.history;
    CLEANUP(stored_scan_deinit) struct stored_scan scan = {0};

    if (!stored_scan_load(&scan, analysis->recording, history->process, error))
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
    uint32_t first_id = 0;

    VECTOR_EACH (level, &period->levels) {
        const struct tracked_counter_set *counter_set = &table->trends.counter_sets[level->counter_set];

        if (!level->allocated || !counter_set->row || counter_set->is_one_off)
            continue;
        uint32_t line_id = table->lines.items[counter_set->row - 1].line_id;
        if (line_id && first_id && line_id != first_id)
            return true;
        first_id = first_id ? first_id : line_id;
    }
    return false;
}

/* A line is in a loop if each quarter of its rise has a period in which more than one line allocated. */
static void find_loops(struct line_table *table)
{
    enum { QUARTERS = 4 };
    AUTO_FREE_VECTOR VECTOR(int64_t) shared_ms = {0};

    VECTOR_EACH (period, &table->trends.history->periods)
        if (has_several_lines(table, period))
            *VECTOR_ADD(&shared_ms) = period->start_ms;
    VECTOR_EACH (row, &table->trends.rows) {
        int64_t length_ms = row->trend.to_ms - row->trend.from_ms;
        unsigned quarters = 0;

        for (size_t index = 0; trend_rose(&row->trend) && index < shared_ms.count; index++)
            if (shared_ms.items[index] >= row->trend.from_ms && shared_ms.items[index] < row->trend.to_ms)
                quarters |= 1U << (shared_ms.items[index] - row->trend.from_ms) * QUARTERS / length_ms;
        table->lines.items[row - table->trends.rows.items].is_in_loop = quarters == (1U << QUARTERS) - 1;
    }
}

bool line_table_load(struct line_table *table, struct analysis *analysis, const struct process *process,
                     struct suppressions *suppressions, struct error *error)
{
    const struct process_history *history = history_find(analysis, process, error);

    if (!history)
        return false;
    row_trends_init(&table->trends, history);
    group_counter_sets(table, analysis);
    imports_flag_one_offs(&table->trends, analysis);
    row_trends_judge(&table->trends);
    table->repetitions = row_trends_find_repetitions(&table->trends);
    count_suppressed_gains(table, analysis, suppressions);
    find_loops(table);
    return add_scan(table, analysis, suppressions, error);
}

void line_table_deinit(struct line_table *table)
{
    row_trends_deinit(&table->trends);
    VECTOR_FREE(&table->lines);
    free(table->repetitions);
}
