/* The first panel: the findings of `memtrack leaks`, in the same words, each with a link to a closer view. */
#include "analysis/findings/wording.h"
#include "analysis/holders/snapshot_set.h"
#include "viewer/server/parts/parts.h"

/* Whether the flame graph shows a finding's memory. The other findings lead to the panel on resident memory. */
static bool has_blocks(const struct finding *finding)
{
    return finding->stack_id && selection_is_about_blocks(finding);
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
    const struct heap_row *first = selection_first_heap(&session->filter, finding->process);
    return first ? first->name : "";
}

struct page_link page_link_to_finding(const struct session *session, const struct finding *finding)
{
    struct page_link link = {finding->process, choose_heap(session, finding), choose_measure(finding),
                             .by = has_blocks(finding) && finding->line.python ? BY_PYTHON : BY_SITE};

    if (link.measure == VIEW_CHANGE) {
        link.from = unit_text("%jdms", (intmax_t)finding->from_ms);
        link.to = unit_text("%jdms", (intmax_t)finding->to_ms);
    }
    return link;
}

/* A process that was never traced has no peak, so its snapshot gives its size. If that cannot be read, the panel of
 * holders says why. */
static uint64_t measure_process(const struct session *session, const struct process *process,
                                const struct heap_row *heap)
{
    struct snapshot_row row;
    struct error ignored;

    if (process->row.origin != STARTED_BY_SNAPSHOT)
        return heap->peak_bytes;
    bool is_read = snapshot_find_nearest(&row, session->report->recording, process, process->row.started_ms, &ignored);
    return is_read ? row.anonymous_bytes : 0;
}

/* The page opens on the first finding, or else on the process with the highest peak. */
struct page_link page_link_to_start(const struct session *session)
{
    struct page_link link = {.measure = VIEW_PEAK, .by = BY_SITE};
    uint64_t highest = 0;

    if (session->report->findings.list.count)
        return page_link_to_finding(session, session->report->findings.list.items);
    VECTOR_EACH (process, &session->report->recording->processes) {
        const struct heap_row *heap = selection_first_heap(&session->filter, process);
        uint64_t bytes = heap ? measure_process(session, process, heap) : 0;

        if (heap && (!link.process || bytes > highest)) {
            link.process = process;
            link.heap = heap->name;
            highest = bytes;
        }
    }
    return link;
}

/* Writes a link, without its window, as keys of the page's address. */
static void put_link(struct json *json, const struct page_link *link)
{
    json_put_text(json, "process", unit_text("%u", link->process->row.id).text);
    json_put_text(json, "heap", link->heap);
    json_put_text(json, "measure", view_measure_names[link->measure]);
    json_put_text(json, "by", grouping_names[link->by]);
}

/* Writes the link to the snapshot that names a finding's holders. The latest snapshot needs no window. */
static void put_holders_link(struct json *json, const struct session *session, const struct finding *finding,
                             const struct page_link *link)
{
    struct snapshot_row latest;
    struct error ignored; /* a window leads to the same snapshot */

    if (!finding->holders.count) {
        json_put_null(json, "holders_view");
        return;
    }
    bool is_latest = snapshot_find_nearest(&latest, session->report->recording, finding->process,
                                           analysis_end_ms(session->report->analysis, finding->process), &ignored) &&
                     latest.ms == finding->holders.ms;
    JSON_OBJECT (json, "holders_view") {
        put_link(json, link);
        if (!is_latest)
            json_put_text(json, "to", unit_text("%jdms", (intmax_t)finding->holders.ms).text);
    }
}

static void put_finding(struct json *json, const struct session *session, const struct finding *finding,
                        struct frame_list *frames)
{
    CLEANUP(finding_text_deinit)
    struct finding_text text = finding_text_make(&session->report->findings, finding, session->report->analysis);
    struct page_link link = page_link_to_finding(session, finding);
    AUTO_FREE char *search = has_blocks(finding) && finding->line.function ? label_frame(&finding->line) : NULL;

    json_put_text(json, "kind", finding_kind_names[finding->kind]);
    json_put_text(json, "headline", text.headline);
    JSON_OBJECTS (json, "rows", row, &text.rows) {
        json_put_text(json, "label", row->label);
        json_put_text(json, "text", row->text);
        json_put_flag(json, "is_line", row->field == FIELD_LINE);
        json_put_flag(json, "is_holder", row->field == FIELD_HOLDER);
        json_put_flag(json, "is_source", row->field == FIELD_SOURCE);
    }
    json_put_text(json, "panel", has_blocks(finding) ? "flame" : "rss");
    JSON_OBJECT (json, "view") {
        put_link(json, &link);
        if (search) /* the search highlights the finding's line in the flame graph */
            json_put_text(json, "search", search);
        if (*link.from.text) {
            json_put_text(json, "from", link.from.text);
            json_put_text(json, "to", link.to.text);
        }
    }
    put_holders_link(json, session, finding, &link);
    /* A stack that the flame graph lacks, such as that of a failed allocation, is sent with its finding. */
    frame_list_put_optional(frames, json, "stack", has_blocks(finding) ? 0 : finding->stack_id);
}

bool part_write_verdicts(struct json *json, struct session *session, const struct query *query UNUSED,
                         struct error *error)
{
    struct report *report = session->report;
    struct findings *findings = &report->findings;
    CLEANUP(error_summary_deinit) struct error_summary errors = {0};
    CLEANUP(frame_list_deinit) struct frame_list frames = {.tree = &session->lines};

    /* They are gathered for each reply, since that raises the warnings which the reply carries. */
    findings_deinit(findings);
    *findings = (struct findings){0};
    if (!findings_gather(findings, report->analysis, &report->suppressions, error) ||
        !error_summary_gather(&errors, report->analysis, error))
        return false;
    AUTO_FREE char *unscanned = findings_describe_unscanned(findings, report->analysis);
    struct page_link start = page_link_to_start(session);
    JSON_OBJECTS (json, "findings", finding, &findings->list)
        put_finding(json, session, finding, &frames);
    frame_list_put_frames(&frames, json);
    json_put_text(json, "verdict", findings->verdict);
    json_put_text(json, "remainder", findings->remainder);
    json_put_text(json, "unscanned", unscanned);
    json_put_flag(json, "is_too_early", findings->is_too_early);
    if (!errors.rows.count)
        json_put_null(json, "errors");
    else
        JSON_OBJECT (json, "errors") {
            json_put_count(json, "count", errors.total);
            json_put_count(json, "process", errors.rows.items->process_id);
        }
    if (start.process)
        JSON_OBJECT (json, "start")
            put_link(json, &start);
    else
        json_put_null(json, "start");
    return true;
}
