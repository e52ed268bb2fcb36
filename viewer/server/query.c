#include "viewer/server/query.h"

#include "base/text.h"
#include "base/units.h"

const char *const view_measure_names[VIEW_MEASURES] = {
    [VIEW_PEAK] = "peak",   [VIEW_LIVE] = "live",     [VIEW_ALLOCATED] = "allocated",
    [VIEW_CALLS] = "calls", [VIEW_LEAKED] = "leaked", [VIEW_CHANGE] = "change",
};

const char *const frame_choice_names[FRAME_CHOICES] = {
    [FRAMES_ALL] = "all", [FRAMES_PYTHON] = "python", [FRAMES_NATIVE] = "native"};

static const char *find_text(const json_t *parameters, const char *name)
{
    const char *text = json_string_value(json_object_get(parameters, name));

    return text && *text ? text : NULL;
}

/* The first is the default. */
static bool find_choice(const json_t *parameters, const char *name, const char *const *choices, unsigned count,
                        unsigned *choice, struct error *error)
{
    const char *text = find_text(parameters, name);
    AUTO_FREE char *all = NULL;

    for (*choice = 0; *choice < count; ++*choice) {
        if (!text || strcmp(text, choices[*choice]) == 0)
            return true;
        text_append(&all, ", ", "%s", choices[*choice]);
    }
    return error_set(error, "%s cannot be '%s'; use one of %s", name, text, all);
}

static bool find_subject(struct query *query, const json_t *parameters, const struct recording *recording,
                         struct error *error)
{
    const char *process = find_text(parameters, "process");
    const char *heap = find_text(parameters, "heap");
    uint64_t id = 0;

    if (!process)
        return true;
    if (!count_parse(process, recording->processes.count, &id, error) || !id ||
        !filter_has_process(&query->filter, &recording->processes.items[id - 1]))
        return error_set(error, "there is no process number %s here; choose one from the list", process);
    query->process = &recording->processes.items[id - 1];
    query->filter.process_id = (uint32_t)id;
    query->filter.pid = query->process->row.pid; /* so that a mark's name means the one that it made */
    heap = heap ? heap : query->process->heaps.items[HEAP_MALLOC].name;
    VECTOR_EACH (row, &query->process->heaps) {
        if (strcmp(row->name, heap) == 0) {
            query->heap = row;
            query->filter.heap = row->name;
            return true;
        }
    }
    return error_set(error, "pid %d has no heap called '%s'; choose one from the list", query->process->row.pid, heap);
}

bool query_parse(struct query *query, const json_t *parameters, const struct recording *recording,
                 const struct filter *base, struct error *error)
{
    *query = (struct query){
        .filter = *base,
        .inverted = find_text(parameters, "inverted"),
        .focus = find_text(parameters, "focus"),
        .search = find_text(parameters, "search"),
    };
    return find_subject(query, parameters, recording, error) &&
           filter_set_window(&query->filter, recording, find_text(parameters, "from"), find_text(parameters, "to"),
                             error) &&
           find_choice(parameters, "measure", view_measure_names, VIEW_MEASURES, &query->measure, error) &&
           find_choice(parameters, "by", grouping_names, GROUPING_COUNT, &query->by, error) &&
           find_choice(parameters, "frames", frame_choice_names, FRAME_CHOICES, &query->frames, error);
}
