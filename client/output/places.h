/* Places in code, in words. The caller frees each text. */
#pragma once

#include "analysis/analysis.h"

/* The folded name of the function, or else module+0xOFFSET. */
char *place_name(const struct frame *frame);
/* The name, and file:line if they are known. */
char *place_line(const struct frame *frame);
/* For code with no name this adds the nearest caller that has one, which is all that a stripped library offers. */
char *place_describe(struct analysis *analysis, struct frame_position position, bool with_line);
/* With the file's whole path, or a word on there being no such frame. */
char *place_python(struct frame frame);
