#include "doctor/doctor.h"
#include "viewer/server/parts/parts.h"

enum { ERRORS_LISTED = 50 };

bool part_write_errors(struct json *json, struct session *session, const struct query *query UNUSED,
                       struct error *error)
{
    CLEANUP(error_summary_deinit) struct error_summary found = {0};
    CLEANUP(frame_list_deinit) struct frame_list frames = {.tree = &session->lines};
    const char *unchecked[HEAP_ERRORS];

    if (!error_summary_gather(&found, session->report->analysis, error))
        return false;
    size_t listed = MIN(found.rows.count, ERRORS_LISTED);
    JSON_FIRST_OBJECTS (json, "rows", row, found.rows.items, listed) {
        json_put_text(json, "kind", heap_error_names[row->kind]);
        json_put_count(json, "count", row->count);
        json_put_signed(json, "ms", row->ms);
        json_put_text(json, "detail", row->detail);
        frame_list_put_optional(&frames, json, "stack", row->stack_id);
        frame_list_put_optional(&frames, json, "allocated_at", row->allocated_stack_id);
        frame_list_put_optional(&frames, json, "freed_at", row->freed_stack_id);
    }
    frame_list_put_frames(&frames, json);
    json_put_count(json, "omitted", found.rows.count - listed);
    json_put_texts(json, "unwatched", unchecked, selection_list_unchecked(&found, unchecked));
    return true;
}

bool part_write_doctor(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = {0};

    /* A forked process is examined only if its pid is asked for. The findings hold for all heaps and times. */
    analysis->filter = (struct filter){.pid = query->process->row.pid, .process_id = query->process->row.id};
    if (!doctor_examine_recording(&diagnosis, analysis, error))
        return false;
    JSON_OBJECTS (json, "findings", finding, &diagnosis.findings) {
        json_put_text(json, "kind", doctor_finding_kind_names[finding->kind]);
        json_put_text(json, "severity", severity_names[finding->severity]);
        json_put_text(json, "message", finding->message);
        json_put_text(json, "advice", finding->advice);
    }
    json_put_flag(json, "is_healthy", diagnosis_is_healthy(&diagnosis));
    json_put_count(json, "modules", diagnosis.module_count);
    return true;
}
