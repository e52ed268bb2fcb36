/* A stack as notes under a row of a table. */
#pragma once

#include "client/output/report.h"
#include "client/output/table.h"

/* The frames that reports show, going outwards. */
struct stack_walk {
    struct analysis *analysis;
    struct frame_position position;
    bool hides_interpreter;
    bool has_begun; /* the first frame is never hidden */
};

/* Starts at the owner. */
struct stack_walk stack_walk_start(struct analysis *analysis, uint32_t stack_id);
bool stack_walk_next(struct stack_walk *walk, struct frame *frame);
/* A run of frames with no name in one module says little, so it takes one line. Passes the rest of the run that `frame`
 * begins, and returns how many frames that was. */
size_t stack_walk_skip_unnamed(struct stack_walk *walk, const struct frame *frame);

/* The owner's callers: the nearest few, or all if --top is given. */
void stack_text_put(struct table *table, const struct report *report, uint32_t stack_id);
/* The owner too, after a title. */
void stack_text_put_titled(struct table *table, const struct report *report, const char *title, uint32_t stack_id);
/* Only the line that `--by python` would show, if there is one. */
void stack_text_put_python(struct table *table, const struct report *report, uint32_t stack_id);
