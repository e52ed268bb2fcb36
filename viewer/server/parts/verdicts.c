/* The first panel: the findings of `memtrack leaks`, in its words, each with the view that shows more of it. */
#include "analysis/findings/wording.h"
#include "analysis/reports/error_summary.h"
#include "base/text.h"
#include "client/output/places.h"
#include "viewer/server/answers.h"
#include "viewer/server/values.h"

/* Whether the flame graph has the memory of a finding. The panel on resident memory has that of the others. */
static bool has_blocks(const struct finding *finding)
{
    return finding->stack_id && (finding->kind == FINDING_LOST || finding->kind == FINDING_GROWING ||
                                 finding->kind == FINDING_GREW || finding->kind == FINDING_GARBAGE);
}

static enum view_measure choose_measure(const struct finding *finding)
{
    if (!has_blocks(finding) || finding->kind == FINDING_GARBAGE)
        return VIEW_PEAK;
    return finding->kind == FINDING_GREW ? VIEW_CHANGE : VIEW_LEAKED;
}

static const char *choose_heap(const struct session *session, const struct finding *finding)
{
    VECTOR_EACH (heap, &finding->process->heaps)
        if (has_blocks(finding) && finding->heap && strcmp(heap->name, finding->heap) == 0 &&
            filter_has_heap(&session->filter, heap))
            return heap->name;
    const struct heap_row *first = overview_find_heap(session, finding->process);
    return first ? first->name : NULL;
}

/* These are keys of the page's address. */
static json_t *describe_view(const struct process *process, const char *heap, enum view_measure measure,
                             enum grouping by)
{
    AUTO_FREE char *id = text_format("%u", process->row.id);

    return json_pack("{ss so ss ss}", "process", id, "heap", value_of_text(heap ? heap : ""), "measure",
                     view_measure_names[measure], "by", grouping_names[by]);
}

static json_t *choose_view(const struct session *session, const struct finding *finding)
{
    return describe_view(finding->process, choose_heap(session, finding), choose_measure(finding),
                         has_blocks(finding) && finding->line.python ? BY_PYTHON : BY_SITE);
}

/* The search lights up the finding's line, by the name that the flame graph has for it. */
static json_t *choose_closer_view(const struct session *session, const struct finding *finding)
{
    json_t *view = choose_view(session, finding);
    const struct frame *line = &finding->line;

    if (has_blocks(finding) && line->function) {
        AUTO_FREE char *name = line->python ? place_line(line) : place_name(line);

        json_object_set_new(view, "search", value_of_text(name));
    }
    if (choose_measure(finding) == VIEW_CHANGE) {
        json_object_set_new(view, "from", json_sprintf("%jdms", (intmax_t)finding->from_ms));
        json_object_set_new(view, "to", json_sprintf("%jdms", (intmax_t)finding->to_ms));
    }
    return view;
}

/* With no finding, the page opens on the largest process. */
static json_t *choose_start(const struct session *session, const struct findings *findings)
{
    const struct recording *recording = session->report->recording;
    const struct heap_row *largest = NULL;

    if (findings->list.count)
        return choose_view(session, findings->list.items);
    VECTOR_EACH (process, &recording->processes) {
        const struct heap_row *heap = overview_find_heap(session, process);

        if (heap && (!largest || heap->peak_bytes > largest->peak_bytes))
            largest = heap;
    }
    if (!largest)
        return json_null();
    return describe_view(recording_find_process(recording, largest->process_id), largest->name, VIEW_PEAK, BY_SITE);
}

static json_t *list_rows(const struct finding_text *text)
{
    json_t *rows = json_array();

    VECTOR_EACH (row, &text->rows)
        json_array_append_new(rows,
                              json_pack("{ss so sb sb}", "label", row->label, "text", value_of_text(row->text),
                                        "is_line", row->field == FIELD_LINE, "is_source", row->field == FIELD_SOURCE));
    return rows;
}

/* A stack that the flame graph lacks, such as that of a request that failed, comes with its finding. */
static json_t *list_findings(const struct session *session, const struct findings *findings, struct frame_list *frames)
{
    json_t *list = json_array();

    VECTOR_EACH (finding, &findings->list) {
        CLEANUP(finding_text_deinit)
        struct finding_text text = finding_text_make(findings, finding, session->report->analysis);
        bool needs_stack = finding->stack_id && !has_blocks(finding);

        json_array_append_new(
            list, json_pack("{ss so so ss so so}", "kind", finding_kind_names[finding->kind], "headline",
                            value_of_text(text.headline), "rows", list_rows(&text), "panel",
                            has_blocks(finding) ? "flame" : "rss", "view", choose_closer_view(session, finding),
                            "stack", needs_stack ? frame_list_add_stack(frames, finding->stack_id) : json_null()));
    }
    return list;
}

static json_t *describe_errors(const struct error_summary *misuses)
{
    return misuses->rows.count ? json_pack("{sI sI}", "count", as_json(misuses->total), "process",
                                           as_json(misuses->rows.items->process_id))
                               : json_null();
}

json_t *answer_verdicts(struct session *session, const struct query *query, struct error *error)
{
    struct report *report = session->report;
    CLEANUP(findings_deinit) struct findings findings = {0};
    CLEANUP(error_summary_deinit) struct error_summary misuses = {0};
    CLEANUP(frame_list_deinit) struct frame_list frames = {.tree = &session->lines, .frames = json_array()};

    (void)query;
    if (!findings_gather(&findings, report->analysis, &report->suppressions, error) ||
        !error_summary_gather(&misuses, report->analysis, error))
        return NULL;
    AUTO_FREE char *unscanned = findings_describe_unscanned(&findings, report->analysis);
    json_t *list = list_findings(session, &findings, &frames);
    return json_pack("{so sO so so so sb so so}", "findings", list, "frames", frames.frames, "verdict",
                     value_of_text(findings.verdict), "remainder", value_of_text(findings.remainder), "unscanned",
                     value_of_text(unscanned), "is_too_early", findings.is_too_early, "errors",
                     describe_errors(&misuses), "start", choose_start(session, &findings));
}
