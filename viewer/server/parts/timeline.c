#include <sys/param.h>

#include "analysis/growth/history_loader.h"
#include "analysis/reports/module_timeline.h"
#include "store/inspections.h"
#include "viewer/server/answers.h"
#include "viewer/server/values.h"

static json_t *list_layers(const struct module_timeline *timeline)
{
    json_t *list = json_array();

    for (const struct module_series *layer = timeline->items; layer < timeline->items + timeline->count; layer++) {
        json_t *bytes = json_array();

        for (size_t point = 0; point < timeline->points; point++)
            json_array_append_new(bytes, json_integer(as_json(layer->bytes[point])));
        json_array_append_new(list, json_pack("{so so}", "module", value_of_text(layer->module), "bytes", bytes));
    }
    return list;
}

struct rss_series {
    json_t *bytes;
    json_t *times;
};

/* The highest sample in each part, or else the last before it. Nothing is known of the time between two samples. */
static struct rss_series list_rss(const struct memory_history *history, const struct module_timeline *timeline,
                                  int64_t end_ms)
{
    const struct memory_row *samples = history->samples.items;
    struct rss_series series = {json_array(), json_array()};
    size_t next = 0;

    for (size_t point = 0; point < timeline->points; point++) {
        int64_t part_end_ms = point + 1 < timeline->points ? timeline->ms[point + 1] : end_ms;
        const struct memory_row *shown = next ? &samples[next - 1] : NULL;

        for (; next < history->samples.count && samples[next].ms < part_end_ms; next++)
            if (!shown || shown->ms < timeline->ms[point] || samples[next].rss > shown->rss)
                shown = &samples[next];
        json_array_append_new(series.bytes, shown ? json_integer(as_json(shown->rss)) : json_null());
        json_array_append_new(series.times, shown ? json_integer(shown->ms) : json_null());
    }
    return series;
}

static json_t *list_loads(const struct recording *recording, const struct process *process, struct span span)
{
    json_t *list = json_array();

    VECTOR_EACH (module, &process->modules)
        if (module->loaded_ms >= span.start_ms && module->loaded_ms < span.end_ms)
            json_array_append_new(
                list, value_of_moment(recording->binaries.items[module->binary_id - 1].name, module->loaded_ms));
    return list;
}

bool timeline_has_mark(const struct recording *recording, const struct process *process, const struct mark_row *mark)
{
    const struct process *maker = mark->process_id ? &recording->processes.items[mark->process_id - 1] : process;

    return maker->row.rank == process->row.rank && maker->row.host == process->row.host;
}

static json_t *list_marks(const struct recording *recording, const struct process *process)
{
    json_t *list = json_array();

    VECTOR_EACH (mark, &recording->marks)
        if (timeline_has_mark(recording, process, mark))
            json_array_append_new(list, value_of_moment(mark->name, mark->ms));
    return list;
}

json_t *answer_timeline(struct session *session, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    struct recording *recording = analysis->recording;
    const struct process_row *row = &query->process->row;
    struct span life = {row->started_ms, (row->ended_ms == STORE_UNKNOWN ? recording->duration_ms : row->ended_ms) + 1};
    struct span span = {MAX(life.start_ms, query->filter.from_ms), MIN(life.end_ms, query->filter.to_ms)};
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    AUTO_FREE struct module_timeline *timeline = memory_allocate(1, sizeof *timeline);
    struct span steady;

    if (!module_timeline_load(timeline, analysis, query->process, query->heap->number, span, error) ||
        !memory_history_load(&history, recording, query->process, error) ||
        !history_find_steady_state(&steady, analysis, query->process, error))
        return NULL;
    struct rss_series rss = list_rss(&history, timeline, span.end_ms);
    json_t *times = json_array();
    for (size_t point = 0; point < timeline->points; point++)
        json_array_append_new(times, json_integer(timeline->ms[point]));
    return json_pack("{sb sb s[II] s[II] s[II] so so so so so so}", "is_coarse", timeline->is_coarse, "is_instant",
                     query->filter.from_ms == query->filter.to_ms, "life", (json_int_t)life.start_ms,
                     (json_int_t)life.end_ms, "steady", (json_int_t)steady.start_ms, (json_int_t)steady.end_ms, "span",
                     (json_int_t)span.start_ms, (json_int_t)span.end_ms, "ms", times, "layers", list_layers(timeline),
                     "rss", rss.bytes, "rss_ms", rss.times, "loads", list_loads(recording, query->process, span),
                     "marks", list_marks(recording, query->process));
}
