/* The text of top's cells: groups, modules and figures, short enough for one row. The caller frees each text. */
#pragma once

#include "analysis/reports/top_rows.h"

/* "12.5 MiB", "+3.0 KiB" or "1,200"; empty for 0. */
char *cell_for_figure(enum top_figure figure, double value);
/* A group's name, without its module unless it is a module. For a stack, use cell_for_stack. */
char *cell_for_group(struct analysis *analysis, const struct group_key *group);
/* A stack's callers, from where they differ from those of `other_id`, a stack of the same site. `other_id` may be 0. */
char *cell_for_stack(struct analysis *analysis, uint32_t stack_id, uint32_t other_id, bool with_python);
/* A module's name, without its suffix if it is wider than `width`. `module` may be NULL. */
char *cell_for_module(const char *module, int width);

static inline bool figure_is_change(enum top_figure figure)
{
    return figure == TOP_GAINED || figure == TOP_GROWTH;
}
