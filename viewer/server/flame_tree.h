/* A call tree as a flame graph shows it: only the chosen frames, without Python's import machinery, and with each run
 * of nameless frames in one module as one. */
#pragma once

#include "analysis/stacks/call_tree.h"
#include "viewer/server/query.h"

/* What a frame is called. Frames with one label under one caller are drawn as one. */
struct label {
    char *name;
    struct frame frame; /* the first frame with this label */
    uint32_t key;       /* a hash of the name and file, so it survives a reload of the recording */
};

struct flame_tree_call {
    uint32_t shown;  /* this call if it is shown, or else the nearest caller that is, or 0 */
    uint32_t caller; /* the nearest caller that is shown */
    uint32_t label;
};

/* Start with the first two fields, and zeros. Ids start at 1. */
struct flame_tree {
    const struct call_tree *source;
    enum frame_choice choice;
    VECTOR(struct flame_tree_call) calls;
    VECTOR(struct label) labels;

    /* Private to flame_tree.c. */
    VECTOR(uint32_t) label_by_location; /* 0 if it is not shown */
    struct interner texts;
};

/* Adds the calls that the source has gained since the last update. */
void flame_tree_update(struct flame_tree *tree);
void flame_tree_deinit(struct flame_tree *tree);
