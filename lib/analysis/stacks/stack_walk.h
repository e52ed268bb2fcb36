/* Walks the frames of one stack that the front ends show, from its owner outwards. In a stack that has Python frames,
 * the interpreter's native frames are hidden, since they add nothing. */
#pragma once

#include "analysis/analysis.h"

struct stack_walk {
    struct analysis *analysis;
    struct frame_position position;
    bool hides_interpreter;
    bool has_begun; /* the first frame is never hidden */
};

struct stack_walk stack_walk_start(struct analysis *analysis, uint32_t stack_id);
/* Returns false past the outermost frame. */
bool stack_walk_next(struct stack_walk *walk, struct frame *frame);
/* A run of frames with no name in one module says little, so it is shown as one line. This skips the rest of the run
 * that `frame` begins, and returns how many frames it skipped. */
size_t stack_walk_skip_unnamed(struct stack_walk *walk, const struct frame *frame);
