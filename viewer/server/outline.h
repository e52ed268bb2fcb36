/* A call tree as a flame graph shows it: only the chosen frames, without Python's import machinery, and with each run
 * of nameless frames in one module as one. */
#pragma once

#include "client/export/calls.h"
#include "viewer/server/query.h"

/* What a frame is called. Frames with one label under one caller are drawn as one. */
struct label {
    char *name;
    struct frame frame; /* the first that had it */
    uint32_t key;       /* a hash of its texts, which is the same each time that the recording is read */
};

struct outline_call {
    uint32_t shown;  /* this call if it is shown, or else the nearest caller that is, or 0 */
    uint32_t caller; /* the nearest that is shown */
    uint32_t label;
};

/* Start with the first two fields, and zeros. Ids start at 1. */
struct outline {
    const struct call_tree *tree;
    enum frame_choice choice;
    VECTOR(struct outline_call) calls;
    VECTOR(struct label) labels;

    /* For outline.c alone. */
    VECTOR(uint32_t) label_by_place; /* 0 if it is not shown */
    struct interner texts;
};

/* Takes in the calls that were added to the tree since the last time. */
void outline_update(struct outline *outline);
void outline_deinit(struct outline *outline);
