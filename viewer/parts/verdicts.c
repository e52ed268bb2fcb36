#include "analysis/advice.h"
#include "analysis/misuses.h"
#include "viewer/answers.h"
#include "viewer/values.h"

enum { FINDINGS_SHOWN = 3 };

static json_t *describe_start(const struct process *process, const char *heap)
{
    return json_pack("{sI so}", "process", as_json(process->row.id), "heap", value_of_text(heap));
}

/* With no finding, the page opens on the largest process. */
static json_t *find_largest(const struct session *session)
{
    const struct recording *recording = session->report->recording;
    const struct heap_row *largest = NULL;

    VECTOR_EACH (process, &recording->processes) {
        const struct heap_row *heap = overview_find_heap(session, process);

        if (heap && (!largest || heap->peak_bytes > largest->peak_bytes))
            largest = heap;
    }
    return largest ? describe_start(&recording->processes.items[largest->process_id - 1], largest->name) : json_null();
}

/* It opens on the largest finding. A pool's growth shows in the heap that it takes from too, beside everything else. */
static json_t *choose_start(const struct session *session, const struct groups *groups)
{
    const struct group *largest = NULL;
    uint64_t in_first_heap = 0;

    VECTOR_EACH (row, &groups->rows)
        if (leak_is_finding(row) && (!largest || row->figures[FIGURE_LIVE_BYTES] > largest->figures[FIGURE_LIVE_BYTES]))
            largest = row;
    if (!largest)
        return find_largest(session);
    const char *first_heap = overview_find_heap(session, largest->process)->name;
    VECTOR_EACH (row, &groups->rows)
        if (leak_is_finding(row) && row->process == largest->process &&
            strcmp(groups->totals.items[row->total].heap, first_heap) == 0)
            in_first_heap += row->figures[FIGURE_LIVE_BYTES];
    return describe_start(largest->process, in_first_heap >= largest->figures[FIGURE_LIVE_BYTES] / 2
                                                ? first_heap
                                                : groups->totals.items[largest->total].heap);
}

static json_t *describe_errors(const struct misuses *misuses)
{
    return misuses->rows.count ? json_pack("{sI sI}", "count", as_json(misuses->total), "process",
                                           as_json(misuses->rows.items->process_id))
                               : json_null();
}

/* What a pool took is named again by the pool's own blocks. */
static json_t *list_findings(struct groups *groups)
{
    json_t *findings = json_array();
    size_t kept = 0;

    VECTOR_EACH (row, &groups->rows)
        if (leak_is_finding(row) && (!(row->label & LEAK_POOLED) || groups->analysis->filter.heap))
            groups->rows.items[kept++] = *row;
    groups->rows.count = kept;
    groups_rank(groups, FINDINGS_SHOWN);
    VECTOR_EACH (row, &groups->rows) {
        json_auto_t *identity = value_of_identity(groups, row);
        json_t *finding = json_pack(
            "{ss sI so sI sI sI}", "kind", verdict_names[leak_verdict(row)], "process", as_json(row->process->row.id),
            "heap", value_of_text(groups->totals.items[row->total].heap), "bytes",
            as_json(row->figures[FIGURE_LIVE_BYTES]), "blocks", as_json(row->figures[FIGURE_LIVE_BLOCKS]),
            "bytes_per_second", as_json(row->figures[FIGURE_RATE]));

        json_object_update(finding, identity);
        json_array_append_new(findings, finding);
    }
    return findings;
}

json_t *answer_verdicts(struct session *session, const struct query *query, struct error *error)
{
    struct report *report = session->report;
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = report->analysis, .question = {.by = BY_SITE, .weight = FIGURE_LIVE_BYTES}};
    CLEANUP(leaks_deinit) struct leaks leaks = {.groups = &groups, .suppressions = &report->suppressions};
    CLEANUP(advice_list_deinit) struct advice_list advice = {0};
    CLEANUP(misuses_deinit) struct misuses misuses = {0};

    (void)query;
    if (!leaks_add_all(&leaks, error) || !advice_gather(&advice, report->analysis, error) ||
        !misuses_gather(&misuses, report->analysis, error))
        return NULL;
    json_t *start = choose_start(session, &groups);
    json_t *findings = list_findings(&groups);
    json_t *totals = json_object();
    json_t *texts = json_array();
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        json_object_set_new(totals, verdict_names[verdict],
                            json_pack("{sI sI}", "blocks", as_json(leaks.totals[verdict].blocks), "bytes",
                                      as_json(leaks.totals[verdict].bytes)));
    VECTOR_EACH (item, &advice)
        json_array_append_new(texts, value_of_text(item->text));
    return json_pack("{so sI sI sI sI so sI so so so}", "totals", totals, "suppressed_bytes",
                     as_json(leaks.suppressed.bytes), "bytes_per_second", as_json(leaks.bytes_per_second), "scanned",
                     as_json(leaks.scanned_processes), "unscanned", as_json(leaks.unscanned_processes), "findings",
                     findings, "omitted", as_json(groups.omitted_rows), "advice", texts, "errors",
                     describe_errors(&misuses), "start", start);
}
