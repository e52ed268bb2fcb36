/* What the page asks about. docs/reference.md lists the parameters, which are those of the page's own address. */
#pragma once

#include <jansson.h>

#include "client/output/options.h"

enum view_measure { VIEW_PEAK, VIEW_LIVE, VIEW_ALLOCATED, VIEW_CALLS, VIEW_LEAKED, VIEW_CHANGE, VIEW_MEASURES };
enum frame_choice { FRAMES_ALL, FRAMES_PYTHON, FRAMES_NATIVE, FRAME_CHOICES };

extern const char *const view_measure_names[VIEW_MEASURES];
extern const char *const frame_choice_names[FRAME_CHOICES];

/* Texts point into the parameters or the recording. */
struct query {
    const struct process *process; /* NULL if none is named, like the next */
    const struct heap_row *heap;
    struct filter filter;
    enum view_measure measure;
    enum grouping by;
    enum frame_choice frames;
    bool inverted;
    const char *focus; /* the keys of a flame graph's frames from its root on, joined by dots */
    const char *search;
};

/* `parameters` is an object of strings, in which an empty one counts as absent. */
bool query_parse(struct query *query, const json_t *parameters, const struct recording *recording,
                 const struct filter *base, struct error *error);
