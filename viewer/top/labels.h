/* Groups, modules and figures, in few enough words for one row. The caller frees each text. */
#pragma once

#include "analysis/reports/top_rows.h"

/* "12.5 MiB", "+3.0 KiB" or "1,200"; empty for 0. */
char *label_figure(enum top_figure figure, double value);
/* Without its module, unless that is all. Not for stacks. */
char *label_group(struct analysis *analysis, const struct group_key *group);
/* The callers, from where they part from those of another stack of the same site. `other_id` may be 0. */
char *label_stack(struct analysis *analysis, uint32_t stack_id, uint32_t other_id, bool with_python);
/* Without its version if it is wider than `width`. `module` may be NULL. */
char *label_module(const char *module, int width);

static inline bool figure_is_change(enum top_figure figure)
{
    return figure == TOP_GAINED || figure == TOP_GROWTH;
}
