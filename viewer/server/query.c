#include "viewer/server/query.h"

#include "base/terminal.h"
#include "base/units.h"

const char *const view_measure_names[VIEW_MEASURES] = {
    [VIEW_PEAK] = "peak",   [VIEW_LIVE] = "live",     [VIEW_ALLOCATED] = "allocated",
    [VIEW_CALLS] = "calls", [VIEW_LEAKED] = "leaked", [VIEW_CHANGE] = "change",
};

const char *const frame_choice_names[FRAME_CHOICES] = {
    [FRAMES_ALL] = "all", [FRAMES_PYTHON] = "python", [FRAMES_NATIVE] = "native"};

const char *const parameter_names[PARAMS] = {
    [PARAM_PARTS] = "parts",   [PARAM_MEASURE] = "measure",   [PARAM_BY] = "by",
    [PARAM_FRAMES] = "frames", [PARAM_INVERTED] = "inverted", [PARAM_PROCESS] = "process",
    [PARAM_HEAP] = "heap",     [PARAM_FROM] = "from",         [PARAM_TO] = "to",
    [PARAM_FOCUS] = "focus",   [PARAM_SEARCH] = "search",
};

static const char *find_text(const struct request *request, enum parameter parameter)
{
    const char *text = request->values[parameter];

    return text && *text ? text : NULL;
}

/* Leaves `*choice` as it is if the parameter is absent. */
static bool find_choice(const struct request *request, enum parameter parameter, const char *const *choices,
                        unsigned count, unsigned *choice, struct error *error)
{
    const char *text = find_text(request, parameter);

    return !text || options_find_choice(text, choices, count, choice, error) ||
           error_prefix(error, "%s cannot be '%s'; ", parameter_names[parameter], text);
}

/* The page is sent names in their printable form, and asks for them in that form. */
static bool is_called(const char *name, const char *text)
{
    AUTO_FREE char *printable = text_printable(name);

    return strcmp(name, text) == 0 || strcmp(printable, text) == 0;
}

/* Returns the recorded name of the mark that one end of the window names, or else that end's own text. */
static const char *find_end(const struct request *request, enum parameter end, const struct recording *recording)
{
    const char *text = find_text(request, end);

    VECTOR_EACH (mark, &recording->marks)
        if (text && is_called(mark->name, text))
            return mark->name;
    return text;
}

static bool find_subject(struct query *query, const struct request *request, const struct recording *recording,
                         struct error *error)
{
    const char *process = find_text(request, PARAM_PROCESS);
    const char *heap = find_text(request, PARAM_HEAP);
    uint64_t id = 0;

    if (!process)
        return true;
    if (!count_parse(process, recording->processes.count, &id, error) || !id ||
        !filter_has_process(&query->filter, &recording->processes.items[id - 1]))
        return error_set(error, "there is no process number %s here; choose one from the list", process);
    query->process = &recording->processes.items[id - 1];
    query->filter.process_id = (uint32_t)id;
    query->filter.pid = query->process->row.pid; /* so that a mark's name finds this process's own mark */
    heap = heap ? heap : HEAP_NAME_MALLOC;
    VECTOR_EACH (row, &query->process->heaps) {
        if (is_called(row->name, heap)) {
            query->heap = row;
            query->filter.heap = row->name;
            return true;
        }
    }
    return error_set(error, "pid %d has no heap called '%s'; choose one from the list", query->process->row.pid, heap);
}

bool query_parse(struct query *query, const struct request *request, const struct recording *recording,
                 const struct filter *base, struct error *error)
{
    *query = (struct query){
        .filter = *base,
        .has_start = find_text(request, PARAM_FROM),
        .inverted = find_text(request, PARAM_INVERTED),
        .focus = find_text(request, PARAM_FOCUS),
        .search = find_text(request, PARAM_SEARCH),
    };
    return find_subject(query, request, recording, error) &&
           filter_set_window(&query->filter, recording, find_end(request, PARAM_FROM, recording),
                             find_end(request, PARAM_TO, recording), error) &&
           find_choice(request, PARAM_MEASURE, view_measure_names, VIEW_MEASURES, &query->measure, error) &&
           find_choice(request, PARAM_BY, grouping_names, GROUPING_COUNT, &query->by, error) &&
           find_choice(request, PARAM_FRAMES, frame_choice_names, FRAME_CHOICES, &query->frames, error);
}
