#include <sys/param.h>

#include "viewer/server/answers.h"
#include "viewer/server/values.h"
#include "viewer/top/reading.h"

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
            json_array_append_new(heaps, json_pack("{so sI sb}", "name", value_of_text(heap->name), "peak_bytes",
                                                   as_json(heap->peak_bytes), "estimated", heap->sample_bytes != 0));
    return json_pack("{sI si so so so so so so sI so}", "id", as_json(row->id), "pid", row->pid, "command",
                     value_of_text(row->command), "origin", value_of_text(process_origin_names[row->origin]), "host",
                     value_of_text(row->host), "rank", value_of_known(row->rank), "ending",
                     value_of_text(process_ending_names[row->ending]), "signal", value_of_known(row->signal), "modules",
                     as_json(process->modules.count), "heaps", heaps);
}

static json_t *list_file_options(const char *option, const char *const *paths, size_t count)
{
    json_t *words = json_array();

    for (size_t index = 0; index < count; index++) {
        json_array_append_new(words, json_string(option));
        json_array_append_new(words, value_of_text(paths[index]));
    }
    return words;
}

static json_t *describe_options(const struct options *options)
{
    json_t *wrappers = list_file_options("--wrappers", options->wrapper_files.items, options->wrapper_files.count);
    json_t *suppressions =
        list_file_options("--suppressions", options->suppression_files.items, options->suppression_files.count);

    if (options->no_built_in_suppressions)
        json_array_append_new(suppressions, json_string("--no-built-in-suppressions"));
    return json_pack("{so so so so so so}", "module", value_of_text(options->filter.module), "under",
                     value_of_text(options->filter.under), "from", value_of_text(options->from), "to",
                     value_of_text(options->to), "wrapper_options", wrappers, "suppression_options", suppressions);
}

json_t *answer_overview(struct session *session, const struct query *query, struct error *error)
{
    const struct report *report = session->report;
    const struct recording *recording = report->recording;
    json_t *processes = json_array();
    json_t *warnings = json_array();
    json_t *marks = json_array();

    (void)query;
    (void)error;
    VECTOR_EACH (process, &recording->processes)
        if (overview_find_heap(session, process))
            json_array_append_new(processes, describe_process(session, process));
    VECTOR_EACH (warning, &report->warnings)
        if (!warning_is_about_age(*warning))
            json_array_append_new(warnings, value_of_text(*warning));
    VECTOR_EACH (mark, &recording->marks)
        json_array_append_new(marks, value_of_moment(mark->name, mark->ms));
    int64_t age_ms = MAX(clock_ms(CLOCK_REALTIME) - recording->committed_unix_ms, 0);
    json_auto_t *options = describe_options(report->options);
    json_t *answer =
        json_pack("{so sI sI sI sI sb sb sb so so so}", "path", value_of_text(recording->path), "started_unix_ms",
                  (json_int_t)recording->started_unix_ms, "reading", as_json(session->readings), "duration_ms",
                  (json_int_t)recording->duration_ms, "age_ms", (json_int_t)(recording->being_written ? age_ms : 0),
                  "complete", recording->complete, "being_written", recording->being_written, "has_python",
                  report->analysis->stacks.has_python, "warnings", warnings, "marks", marks, "processes", processes);
    json_object_update(answer, options);
    return answer;
}
