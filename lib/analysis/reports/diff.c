#include "analysis/reports/diff.h"

#include <inttypes.h>

#include "base/text.h"

/* Appends a frame's name to a key. Only a file's last part is used, since builds may be in different folders. Offsets
 * may differ between builds too, so code with no name is known by its nearest named caller. */
static void name_frame(char **key, struct analysis *analysis, struct frame_position position, bool with_line,
                       bool same_run)
{
    struct frame frame = analysis_frame(analysis, position);
    struct frame caller = {0};

    text_append(key, "\n", "%s", frame.module ? frame.module : "");
    if (frame.function)
        text_append(key, "\n", "%s\n%s\n%" PRIu32, frame.function, with_line && frame.file ? basename(frame.file) : "",
                    with_line ? frame.line : 0);
    else if (!same_run && attribution_find_named_caller(analysis->attribution, position, &caller))
        text_append(key, "\n", "under %s", caller.function);
    else
        text_append(key, "\n", "%" PRIx64, frame.offset);
}

static void name_stack(char **key, const struct analysis *analysis, uint32_t stack_id)
{
    struct frame frame;

    for (struct frame_position position = {stack_id, 0}; stack_tree_next_frame(&analysis->stacks, &position, &frame);) {
        const char *name = frame.function ? frame.function : frame.module;

        text_append(key, "\n", "%s:%" PRIu32, name ? name : "", frame.line);
    }
}

static char *name_group(const struct groups *side, const struct group *row, bool same_run)
{
    struct analysis *analysis = side->analysis;
    enum grouping by = side->query.by;
    struct frame owner = analysis_owner_frame(analysis, row->stack_id);
    bool spans = grouping_spans_processes(by);
    char *key =
        text_format("%s\n%u", side->totals.items[row->total].heap, same_run && !spans ? row->process->row.id : 0);
    const char *name = NULL;

    if (by == BY_SITE || by == BY_FUNCTION)
        name_frame(&key, analysis, attribution_find_owner(analysis->attribution, row->stack_id).position, by == BY_SITE,
                   same_run);
    else if (by == BY_PYTHON)
        name_frame(&key, analysis, attribution_find_python(analysis->attribution, row->stack_id).position, true, true);
    else if (by == BY_STACK && !same_run)
        name_stack(&key, analysis, row->stack_id);
    else if (by == BY_STACK || (by == BY_THREAD && same_run))
        text_append(&key, "\n", "%" PRIu32, by == BY_STACK ? row->stack_id : row->thread);
    else if (by == BY_THREAD)
        name = row->process->threads.items[row->thread - 1].name;
    else if (by == BY_PROCESS)
        name = row->process->row.command;
    else if (by != BY_HEAP)
        name = by == BY_MODULE ? owner.module : analysis_component(analysis, row->stack_id);
    if (by == BY_PROCESS)
        text_append(&key, "\n", "%" PRId32, row->rank);
    /* A process is matched by its program alone, since two runs may have different arguments. */
    text_append(&key, "\n", "%.*s", name ? (int)strcspn(name, by == BY_PROCESS ? " " : "") : 0, name ? name : "");
    return key;
}

static void add_side(struct diff_rows *diff, struct interner *names, const struct groups *side, bool same_run, int sign)
{
    static const enum figure figures[DELTAS] = {FIGURE_ALLOCS, FIGURE_LIVE_BLOCKS, FIGURE_LIVE_BYTES};

    VECTOR_EACH (row, &side->rows) {
        AUTO_FREE char *name = name_group(side, row, same_run);
        uint32_t id = interner_add_text(names, name);
        struct diff_row *change = VECTOR_AT(diff, id - 1);

        if (change->side != side || row->stack_weight > change->row->stack_weight) {
            change->side = side;
            change->row = row;
        }
        for (size_t delta = 0; delta < DELTAS; delta++)
            change->deltas[delta] += sign * (int64_t)row->figures[figures[delta]];
    }
}

static int compare_differences(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct diff_row *left = left_pointer;
    const struct diff_row *right = right_pointer;
    const enum delta order[] = {*(enum delta *)context, DELTA_BYTES, DELTA_BLOCKS, DELTA_ALLOCS};

    for (size_t index = 0; index < ARRAY_LENGTH(order); index++)
        if (imaxabs(left->deltas[order[index]]) != imaxabs(right->deltas[order[index]]))
            return DESCENDING(imaxabs(left->deltas[order[index]]), imaxabs(right->deltas[order[index]]));
    return ASCENDING(left->row->stack_id, right->row->stack_id);
}

void diff_rows_find(struct diff_rows *diff, const struct groups *earlier, const struct groups *later, bool same_run,
                    enum delta order)
{
    CLEANUP(interner_deinit) struct interner names = {0};

    add_side(diff, &names, earlier, same_run, -1);
    add_side(diff, &names, later, same_run, 1);
    VECTOR_KEEP_IF(change, diff,
                   change->deltas[DELTA_ALLOCS] || change->deltas[DELTA_BLOCKS] || change->deltas[DELTA_BYTES]);
    if (diff->count)
        qsort_r(diff->items, diff->count, sizeof *diff->items, compare_differences, &order);
}
