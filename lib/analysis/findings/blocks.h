/* The findings that recorded blocks explain: lost, growing, grew and garbage. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/findings/line_table.h"
#include "analysis/rss/rss_breakdown.h"

/* What a process holds that is in no finding. */
struct level_memory {
    uint64_t import_bytes;
    uint64_t largest_bytes; /* of one line, of the others */
    uint32_t largest_stack_id;
};

/* Adds those that are too small to list too, marked as trivial. */
bool findings_add_blocks(struct finding_list *list, struct level_memory *level, struct analysis *analysis,
                         const struct line_table *table, const struct rss_breakdown *breakdown, struct error *error);
