#include "analysis/reports/histograms.h"
#include "analysis/rss/rss_breakdown.h"
#include "viewer/server/answers.h"
#include "viewer/server/values.h"

static json_t *list_bars(const struct histogram_bar *bars, size_t count)
{
    json_t *list = json_array();

    for (const struct histogram_bar *bar = bars; bar < bars + count; bar++)
        json_array_append_new(list, json_pack("{sI sI}", "blocks", as_json(bar->blocks), "bytes", as_json(bar->bytes)));
    return list;
}

json_t *answer_histograms(struct session *session, const struct query *query, struct error *error)
{
    struct histograms histograms = {0};

    if (!histograms_count(&histograms, session->report->analysis, query->process, query->heap->number, error))
        return NULL;
    return json_pack("{sb so so}", "is_coarse", histograms.is_coarse, "sizes",
                     list_bars(histograms.sizes, SIZE_CLASSES), "lifetimes",
                     list_bars(histograms.lifetimes, LIFETIME_CLASSES));
}

json_t *answer_rss(struct session *session, const struct query *query, struct error *error)
{
    CLEANUP(rss_breakdown_deinit) struct rss_breakdown breakdown = {0};

    if (!rss_breakdown_load(&breakdown, session->report->analysis, query->process, error))
        return NULL;
    const struct memory_row *sample = breakdown.sample;
    if (!sample)
        return json_pack("{sn}", "sample");
    json_t *parts = json_array();
    for (enum memory_part part = 0; part < MEMORY_PARTS; part++)
        json_array_append_new(parts, json_pack("{ss ss sI sI}", "name", memory_part_names[part], "meaning",
                                               rss_breakdown_describe_part(&breakdown, part), "bytes",
                                               as_json(sample->parts[part]), "bytes_per_second",
                                               as_json(breakdown.trends[part].bytes_per_second)));
    return json_pack("{s{sI sI sI so}}", "sample", "ms", (json_int_t)sample->ms, "rss", as_json(sample->rss), "pss",
                     as_json(sample->pss), "parts", parts);
}
