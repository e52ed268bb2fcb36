#include <sys/param.h>

#include "analysis/reports/error_summary.h"
#include "doctor/doctor.h"
#include "viewer/server/answers.h"
#include "viewer/server/values.h"

enum { ERRORS_LISTED = 50 };

static json_t *describe_stack(struct frame_list *frames, uint32_t stack_id)
{
    return stack_id ? frame_list_add_stack(frames, stack_id) : json_null();
}

json_t *answer_errors(struct session *session, const struct query *query, struct error *error)
{
    CLEANUP(error_summary_deinit) struct error_summary misuses = {0};
    CLEANUP(frame_list_deinit) struct frame_list frames = {.tree = &session->lines, .frames = json_array()};

    (void)query;
    if (!error_summary_gather(&misuses, session->report->analysis, error))
        return NULL;
    size_t listed = MIN(misuses.rows.count, ERRORS_LISTED);
    json_t *rows = json_array();
    json_t *unwatched = json_array();
    for (size_t index = 0; index < listed; index++) {
        const struct error_row *row = &misuses.rows.items[index];

        json_array_append_new(rows,
                              json_pack("{ss sI sI so so so so}", "kind", heap_error_names[row->kind], "count",
                                        as_json(row->count), "ms", (json_int_t)row->ms, "detail",
                                        value_of_text(row->detail), "stack", describe_stack(&frames, row->stack_id),
                                        "allocated_at", describe_stack(&frames, row->allocated_stack_id), "freed_at",
                                        describe_stack(&frames, row->freed_stack_id)));
    }
    for (size_t kind = 0; kind < HEAP_ERRORS; kind++)
        if (misuses.watched[kind] < misuses.processes)
            json_array_append_new(unwatched, json_string(heap_error_names[kind]));
    return json_pack("{so sO sI so}", "rows", rows, "frames", frames.frames, "omitted",
                     as_json(misuses.rows.count - listed), "unwatched", unwatched);
}

json_t *answer_doctor(struct session *session, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = {0};

    /* A forked process is examined only if its pid is asked for. The findings hold for all heaps and times. */
    analysis->filter = (struct filter){.pid = query->process->row.pid, .process_id = query->process->row.id};
    if (!doctor_examine_recording(&diagnosis, analysis, error))
        return NULL;
    json_t *findings = json_array();
    VECTOR_EACH (finding, &diagnosis.findings)
        json_array_append_new(findings,
                              json_pack("{ss ss so so}", "kind", doctor_finding_kind_names[finding->kind], "severity",
                                        severity_names[finding->severity], "message", value_of_text(finding->message),
                                        "advice", value_of_text(finding->advice)));
    return json_pack("{so sI}", "findings", findings, "modules", as_json(diagnosis.module_count));
}
