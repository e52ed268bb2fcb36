#include "analysis/reports/selection.h"

#include "base/text.h"

const char *selection_heap_name(const struct filter *filter)
{
    return filter->heap ? filter->heap : HEAP_NAME_MALLOC;
}

const struct heap_row *selection_first_heap(const struct filter *filter, const struct process *process)
{
    VECTOR_EACH (heap, &process->heaps)
        if (filter_has_process(filter, process) && filter_has_heap(filter, heap))
            return heap;
    return NULL;
}

bool selection_has_mark(const struct recording *recording, const struct process *process, const struct mark_row *mark)
{
    const struct process *maker = mark->process_id ? &recording->processes.items[mark->process_id - 1] : process;

    return maker->row.rank == process->row.rank && maker->row.host == process->row.host;
}

size_t selection_list_unchecked(const struct error_summary *summary, const char *names[HEAP_ERRORS])
{
    size_t count = 0;

    for (size_t kind = 0; kind < HEAP_ERRORS; kind++)
        if (summary->watched[kind] < summary->processes)
            names[count++] = heap_error_names[kind];
    return count;
}

void selection_set_moment(struct filter *filter, int64_t base_ms, int64_t ms)
{
    filter->windowed = filter->windowed || ms != INT64_MAX;
    filter->base_ms = base_ms;
    filter->from_ms = 0;
    filter->to_ms = ms;
    filter->stops_at_end = true;
}

bool selection_is_leak(const struct group *row)
{
    return verdict_is_finding(leak_verdict(row)) && !(row->label & LEAK_SUPPRESSED);
}

bool selection_is_about_blocks(const struct finding *finding)
{
    return finding_is_of_blocks(finding) || finding->kind == FINDING_GARBAGE;
}

bool selection_is_age_warning(const char *warning)
{
    return text_starts_with(warning, "the recording is still being written");
}
