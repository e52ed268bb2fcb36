#include "analysis/growth/history_loader.h"
#include "analysis/reports/module_timeline.h"
#include "store/tables/memory_history.h"
#include "viewer/server/parts/parts.h"

static void put_span(struct json *json, const char *key, struct span span)
{
    JSON_ARRAY (json, key) {
        json_put_signed(json, NULL, span.start_ms);
        json_put_signed(json, NULL, span.end_ms);
    }
}

/* Each point gets the highest RSS sample in its interval, or else the last earlier sample. Nothing is interpolated,
 * since nothing is known of the time between two samples. */
static void put_rss(struct json *json, const struct memory_history *history, const struct module_timeline *timeline,
                    int64_t end_ms)
{
    const struct memory_row *samples = history->samples.items;
    const struct memory_row *chosen[MODULE_TIMELINE_POINTS];
    size_t next = 0;

    for (size_t point = 0; point < timeline->points; point++) {
        int64_t interval_end_ms = point + 1 < timeline->points ? timeline->ms[point + 1] : end_ms;
        const struct memory_row *shown = next ? &samples[next - 1] : NULL;

        for (; next < history->samples.count && samples[next].ms < interval_end_ms; next++)
            if (!shown || shown->ms < timeline->ms[point] || samples[next].rss > shown->rss)
                shown = &samples[next];
        chosen[point] = shown;
    }
    JSON_ARRAY (json, "rss")
        for (size_t point = 0; point < timeline->points; point++)
            json_put_known(json, NULL, chosen[point] ? (int64_t)chosen[point]->rss : STORE_UNKNOWN);
    JSON_ARRAY (json, "rss_ms")
        for (size_t point = 0; point < timeline->points; point++)
            json_put_known(json, NULL, chosen[point] ? chosen[point]->ms : STORE_UNKNOWN);
}

bool part_write_timeline(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    struct recording *recording = analysis->recording;
    struct span life = {query->process->row.started_ms, analysis_end_ms(analysis, query->process) + 1};
    struct span span = {MAX(life.start_ms, query->filter.from_ms), MIN(life.end_ms, query->filter.to_ms)};
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    AUTO_FREE struct module_timeline *timeline = memory_allocate(1, sizeof *timeline);
    struct span steady;

    if (!module_timeline_load(timeline, analysis, query->process, query->heap->number, span, error) ||
        !memory_history_load(&history, recording, query->process, error) ||
        !history_find_steady_state(&steady, analysis, query->process, error))
        return false;
    json_put_flag(json, "is_coarse", timeline->is_coarse);
    json_put_flag(json, "is_instant", query->filter.from_ms == query->filter.to_ms);
    put_span(json, "life", life);
    put_span(json, "steady", steady);
    put_span(json, "span", span);
    JSON_ARRAY (json, "ms")
        for (size_t point = 0; point < timeline->points; point++)
            json_put_signed(json, NULL, timeline->ms[point]);
    JSON_FIRST_OBJECTS (json, "layers", layer, timeline->items, timeline->count) {
        json_put_text(json, "module", layer->module);
        JSON_ARRAY (json, "bytes")
            for (size_t point = 0; point < timeline->points; point++)
                json_put_count(json, NULL, layer->bytes[point]);
    }
    put_rss(json, &history, timeline, span.end_ms);
    JSON_ARRAY (json, "loads")
        VECTOR_EACH (module, &query->process->modules)
            if (module->loaded_ms >= span.start_ms && module->loaded_ms < span.end_ms)
                part_put_moment(json, recording->binaries.items[module->binary_id - 1].name, module->loaded_ms);
    JSON_ARRAY (json, "marks")
        VECTOR_EACH (mark, &recording->marks)
            if (selection_has_mark(recording, query->process, mark))
                part_put_moment(json, mark->name, mark->ms);
    return true;
}
