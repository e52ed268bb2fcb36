#include "analysis/reports/error_summary.h"

static bool passes(struct analysis *analysis, const struct error_row *row)
{
    return filter_has_moment(&analysis->filter, row->ms) &&
           (analysis_has_stack(analysis, row->stack_id, NULL) ||
            analysis_has_stack(analysis, row->allocated_stack_id, NULL) ||
            analysis_has_stack(analysis, row->freed_stack_id, NULL));
}

bool error_summary_gather(struct error_summary *summary, struct analysis *analysis, struct error *error)
{
    CLEANUP(error_rows_deinit) struct error_rows all = {0};
    size_t stacks = analysis->stacks.nodes.count;

    VECTOR_EACH (process, &analysis->recording->processes) {
        unsigned watched = 0;

        if (!filter_has_process(&analysis->filter, process))
            continue;
        if (!error_rows_load(&all, &watched, analysis->recording, process, error))
            return false;
        summary->processes++;
        for (size_t kind = 0; kind < HEAP_ERRORS; kind++)
            summary->watched[kind] += watched >> kind & 1;
    }
    VECTOR_EACH (row, &all) {
        if (row->stack_id >= stacks || row->allocated_stack_id >= stacks || row->freed_stack_id >= stacks)
            return recording_report_damage(analysis->recording, error);
        if (!passes(analysis, row))
            continue;
        *VECTOR_ADD(&summary->rows) = *row;
        summary->total += row->count;
        row->detail = NULL;
    }
    return true;
}
