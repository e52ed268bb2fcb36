/* What frames, sites, groups and processes are called, so that every front end names them alike. The caller frees each
 * result that is not const. Labels come from the traced program, and are not yet made printable. */
#pragma once

#include "analysis/groups.h"

/* The folded name of the function, or else module+0xOFFSET. */
char *label_function(const struct frame *frame);
/* "FUNCTION at FILE:LINE", with as much of that as is known, and without the file's folder. */
char *label_line(const struct frame *frame);
/* Like label_line for a Python frame, but with the file's whole path. Any other frame gets a placeholder. */
char *label_python_path(struct frame frame);
/* A frame's name in a flame graph: its line in Python, and its function in native code. */
char *label_frame(const struct frame *frame);
/* For code with no name this adds the nearest caller that has one, which is all that a stripped library offers. */
char *label_position(struct analysis *analysis, struct frame_position position, bool with_line);
/* label_position of a stack's owner, and of the user's own line in that stack. */
char *label_site(struct analysis *analysis, uint32_t stack_id);
char *label_user_line(struct analysis *analysis, uint32_t stack_id);

/* The module that owns a stack, or "[no module]". */
const char *label_owner_module(struct analysis *analysis, uint32_t stack_id);
/* A module's name without the long suffix of a Python extension, such as .cpython-312-x86_64-linux-gnu.so. */
char *label_short_module(const char *module);
/* "pid 12: python3 train.py" */
char *label_process(const struct process *process);
/* The heap's name. It says "(estimated)" if the heap was sampled, unless a warning says so of the whole recording. */
char *label_heap(const struct recording *recording, const struct heap_total *total);
/* What a row is called within its module. Grouped by module, a row is called by its heaviest function. */
char *label_group(const struct groups *groups, const struct group *row);

/* The values of --by. */
extern const char *const grouping_names[GROUPING_COUNT];

/* Whether all of a row's allocations have the same owner line, function or module. */
static inline bool grouping_has_line(enum grouping by)
{
    return by == BY_SITE || by == BY_STACK;
}

static inline bool grouping_has_function(enum grouping by)
{
    return grouping_has_line(by) || by == BY_FUNCTION;
}

static inline bool grouping_has_module(enum grouping by)
{
    return grouping_has_function(by) || by == BY_MODULE;
}
