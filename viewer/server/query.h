/* A request from the page, as text and parsed. Its parameters are the keys of the page's own address. */
#pragma once

#include "client/output/options.h"

enum view_measure { VIEW_PEAK, VIEW_LIVE, VIEW_ALLOCATED, VIEW_CALLS, VIEW_LEAKED, VIEW_CHANGE, VIEW_MEASURES };
enum frame_choice { FRAMES_ALL, FRAMES_PYTHON, FRAMES_NATIVE, FRAME_CHOICES };

extern const char *const view_measure_names[VIEW_MEASURES];
extern const char *const frame_choice_names[FRAME_CHOICES];

enum parameter {
    PARAM_PARTS,
    PARAM_MEASURE,
    PARAM_BY,
    PARAM_FRAMES,
    PARAM_INVERTED,
    PARAM_PROCESS,
    PARAM_HEAP,
    PARAM_FROM,
    PARAM_TO,
    PARAM_FOCUS,
    PARAM_SEARCH,
    PARAMS
};

extern const char *const parameter_names[PARAMS];

/* A value that is NULL or empty counts as absent. */
struct request {
    const char *values[PARAMS];
};

/* A parsed request. Its texts point into the request or the recording. */
struct query {
    const struct process *process; /* this and `heap` are NULL if the request names no process */
    const struct heap_row *heap;
    struct filter filter;
    bool has_start; /* the window was given a start, even if that is 0 */
    enum view_measure measure;
    enum grouping by;
    enum frame_choice frames;
    bool inverted;
    const char *focus; /* the keys of a flame graph's frames from its root on, joined by dots */
    const char *search;
};

/* The query's filter is `base`, narrowed to the request's process, heap and window. */
bool query_parse(struct query *query, const struct request *request, const struct recording *recording,
                 const struct filter *base, struct error *error);
