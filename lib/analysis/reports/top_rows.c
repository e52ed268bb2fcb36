#include "analysis/reports/top_rows.h"

#include "base/constants.h"

struct counters {
    struct counter_set_key key;
    uint64_t allocs;
    uint64_t bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
};

struct process_counter_snapshot {
    bool is_included;
    VECTOR(struct counters) counter_sets;
};

static void keep_counter_set(const struct counter_set *counter_set, void *context)
{
    *VECTOR_ADD(&((struct process_counter_snapshot *)context)->counter_sets) = (struct counters){
        counter_set->key, counter_set->allocs, counter_set->bytes, counter_set->live_blocks, counter_set->live_bytes};
}

static bool is_running(const struct analysis *analysis, const struct process *process)
{
    return analysis->recording->being_written && process->row.ended_ms == STORE_UNKNOWN &&
           filter_has_process(&analysis->filter, process);
}

bool counter_snapshot_take(struct counter_snapshot *snapshot, struct analysis *analysis, struct error *error)
{
    struct recording *recording = analysis->recording;

    snapshot->ms = recording->duration_ms;
    VECTOR_EACH (process, &recording->processes)
        snapshot->has_running |= is_running(analysis, process);
    VECTOR_EACH (process, &recording->processes) {
        struct process_counter_snapshot *kept = VECTOR_ADD(&snapshot->processes);

        kept->is_included =
            snapshot->has_running ? is_running(analysis, process) : filter_has_process(&analysis->filter, process);
        if (kept->is_included && !recording_visit_counter_sets(recording, process, keep_counter_set, kept, error))
            return false;
        VECTOR_EACH (counter_set, &kept->counter_sets)
            if (counter_set->key.stack_id >= analysis->stacks.nodes.count)
                return recording_report_damage(recording, error);
    }
    return true;
}

bool counter_snapshot_has_process(const struct counter_snapshot *snapshot, const struct process *process)
{
    return snapshot->processes.items[process->row.id - 1].is_included;
}

void counter_snapshot_deinit(struct counter_snapshot *snapshot)
{
    VECTOR_EACH (process, &snapshot->processes)
        VECTOR_FREE(&process->counter_sets);
    VECTOR_FREE(&snapshot->processes);
}

bool group_key_matches(const struct group_key *group, struct analysis *analysis, uint32_t process_id,
                       const struct counter_set_key *key)
{
    return (grouping_spans_processes(group->by) || process_id == group->process_id) &&
           groups_identify(analysis, group->by, key) == groups_identify(analysis, group->by, &group->key);
}

/* A counter set's figures in an earlier snapshot. A process that it leaves out had ended, so it has not changed. */
static struct counters find_earlier(const struct counter_snapshot *snapshot, uint32_t process_id, size_t number,
                                    const struct counters *now)
{
    if (!snapshot || process_id > snapshot->processes.count)
        return (struct counters){0};
    const struct process_counter_snapshot *process = &snapshot->processes.items[process_id - 1];
    if (!process->is_included)
        return *now;
    return number < process->counter_sets.count ? process->counter_sets.items[number] : (struct counters){0};
}

/* Returns false for a counter set that holds nothing and has not changed. */
static bool measure(const struct top_rows *top_rows, uint32_t process_id, size_t number, double values[TOP_FIGURES])
{
    const struct counters *now = &top_rows->now->processes.items[process_id - 1].counter_sets.items[number];
    struct counters earlier = find_earlier(top_rows->earlier, process_id, number, now);
    struct counters origin = find_earlier(top_rows->origin, process_id, number, now);

    values[TOP_LIVE_BYTES] = (double)now->live_bytes;
    values[TOP_LIVE_BLOCKS] = (double)now->live_blocks;
    values[TOP_GAINED] = (double)now->live_bytes - (double)origin.live_bytes;
    values[TOP_GROWTH] = (double)now->live_bytes - (double)earlier.live_bytes;
    values[TOP_CALL_RATE] = (double)(now->allocs - earlier.allocs);
    values[TOP_BYTE_RATE] = (double)(now->bytes - earlier.bytes);
    return now->live_blocks || earlier.live_blocks || origin.live_blocks || now->allocs != earlier.allocs;
}

static void add_values(double sums[TOP_FIGURES], const double values[TOP_FIGURES])
{
    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++)
        sums[figure] += values[figure];
}

static bool is_in_scopes(struct top_rows *top_rows, uint32_t process_id, const struct counter_set_key *key)
{
    for (size_t index = 0; index < top_rows->scope_count; index++)
        if (!group_key_matches(&top_rows->scopes[index], top_rows->groups.analysis, process_id, key))
            return false;
    return true;
}

/* A row shows its heaviest stack. So the figure that orders the rows is passed to the groups in place of the bytes. */
static void place(struct top_rows *top_rows, struct group_builder *builder, uint32_t process_id,
                  const struct counter_set_key *key, const double values[TOP_FIGURES])
{
    struct counter_set counter_set = {*key, .allocs = 1,
                                      .bytes = (uint64_t)MIN(MAX(values[top_rows->order], 0), (double)INT64_MAX)};
    const struct group *group = groups_place(builder, &counter_set, 0);

    if (!group)
        return;
    struct top_row *row = VECTOR_AT(&top_rows->rows, group->id);
    if (group->stack_id == key->stack_id)
        row->group_key = (struct group_key){top_rows->groups.query.by, process_id, *key};
    add_values(row->values, values);
    add_values(top_rows->totals, values);
}

static void add_process(struct top_rows *top_rows, const struct process *process, uint32_t heap)
{
    const struct process_counter_snapshot *now = &top_rows->now->processes.items[process->row.id - 1];
    AUTO_FREE struct group_builder *builder = groups_begin_process(&top_rows->groups, process);
    double values[TOP_FIGURES];

    VECTOR_EACH (counter_set, &now->counter_sets) {
        if (counter_set->key.heap != heap ||
            !measure(top_rows, process->row.id, (size_t)(counter_set - now->counter_sets.items), values) ||
            !analysis_has_stack(top_rows->groups.analysis, counter_set->key.stack_id, NULL))
            continue;
        add_values(top_rows->heap_totals, values);
        if (is_in_scopes(top_rows, process->row.id, &counter_set->key))
            place(top_rows, builder, process->row.id, &counter_set->key, values);
    }
}

static void divide_by_time(const struct top_rows *top_rows, double values[TOP_FIGURES])
{
    int64_t ms = top_rows->now->ms - (top_rows->earlier ? top_rows->earlier->ms : 0);

    for (enum top_figure figure = TOP_GROWTH; figure < TOP_FIGURES; figure++)
        values[figure] = values[figure] * MS_PER_SECOND / (double)MAX(ms, 1);
}

static int compare_rows(const void *left_pointer, const void *right_pointer, void *order)
{
    const struct top_row *left = left_pointer;
    const struct top_row *right = right_pointer;
    const enum top_figure keys[] = {*(enum top_figure *)order, TOP_LIVE_BYTES, TOP_BYTE_RATE};

    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++)
        if (left->values[keys[index]] != right->values[keys[index]])
            return DESCENDING(left->values[keys[index]], right->values[keys[index]]);
    return ASCENDING(left->group, right->group);
}

void top_rows_count(struct top_rows *top_rows)
{
    top_rows->groups.query.about = ALL_BLOCKS;
    top_rows->groups.query.weight = FIGURE_BYTES;
    VECTOR_EACH (process, &top_rows->groups.analysis->recording->processes)
        VECTOR_EACH (heap, &process->heaps)
            if (counter_snapshot_has_process(top_rows->now, process) && strcmp(heap->name, top_rows->heap) == 0)
                add_process(top_rows, process, heap->number);
    VECTOR_EACH (row, &top_rows->rows) {
        row->group = &top_rows->groups.rows.items[row - top_rows->rows.items];
        divide_by_time(top_rows, row->values);
    }
    divide_by_time(top_rows, top_rows->totals);
    divide_by_time(top_rows, top_rows->heap_totals);
    if (top_rows->rows.count)
        qsort_r(top_rows->rows.items, top_rows->rows.count, sizeof *top_rows->rows.items, compare_rows,
                &top_rows->order);
}

void top_rows_deinit(struct top_rows *top_rows)
{
    VECTOR_FREE(&top_rows->rows);
    groups_deinit(&top_rows->groups);
}
