#include "viewer/answers.h"
#include "viewer/values.h"

const struct heap_row *overview_find_heap(const struct session *session, const struct process *process)
{
    VECTOR_EACH (heap, &process->heaps)
        if (filter_has_process(&session->filter, process) && filter_has_heap(&session->filter, heap))
            return heap;
    return NULL;
}

static json_t *describe_process(const struct session *session, const struct process *process)
{
    const struct process_row *row = &process->row;
    json_t *heaps = json_array();

    VECTOR_EACH (heap, &process->heaps)
        if (filter_has_heap(&session->filter, heap) && (heap->allocs || heap == overview_find_heap(session, process)))
            json_array_append_new(heaps, json_pack("{so sI}", "name", value_of_text(heap->name), "peak_bytes",
                                                   as_json(heap->peak_bytes)));
    return json_pack("{sI si so so so so so so sb sI so}", "id", as_json(row->id), "pid", row->pid, "command",
                     value_of_text(row->command), "origin", value_of_text(row->origin), "host",
                     value_of_text(row->host), "rank", value_of_known(row->rank), "ending", value_of_text(row->ending),
                     "signal", value_of_known(row->signal), "estimated", row->sample_bytes != 0, "modules",
                     as_json(process->modules.count), "heaps", heaps);
}

json_t *answer_overview(struct session *session, const struct query *query, struct error *error)
{
    const struct report *report = session->report;
    const struct recording *recording = report->recording;
    json_t *processes = json_array();
    json_t *warnings = json_array();
    json_t *marks = json_array();

    (void)error;
    VECTOR_EACH (process, &recording->processes)
        if (overview_find_heap(session, process))
            json_array_append_new(processes, describe_process(session, process));
    VECTOR_EACH (warning, &report->warnings)
        json_array_append_new(warnings, value_of_text(*warning));
    VECTOR_EACH (mark, &recording->marks)
        json_array_append_new(marks, value_of_moment(mark->name, mark->ms));
    return json_pack("{so sI sb sb sb so so so so so so so}", "path", value_of_text(recording->path), "duration_ms",
                     (json_int_t)recording->duration_ms, "complete", recording->complete, "being_written",
                     recording->being_written, "has_python", report->analysis->stacks.has_python, "warnings", warnings,
                     "marks", marks, "processes", processes, "module", value_of_text(query->filter.module), "under",
                     value_of_text(query->filter.under), "from", value_of_text(report->options->from), "to",
                     value_of_text(report->options->to));
}
