/* The findings that recorded blocks explain: lost, growing, grew and garbage. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/findings/line_table.h"
#include "analysis/rss/rss_breakdown.h"

/* What a process holds in blocks that are in no finding. */
struct unlisted_memory {
    uint64_t import_bytes;
    uint64_t largest_bytes; /* of the line that holds most, imports aside */
    uint32_t largest_stack_id;
};

/* Findings that are too small to list are added as well, marked as trivial. */
bool findings_add_blocks(struct finding_list *list, struct unlisted_memory *unlisted, struct analysis *analysis,
                         const struct line_table *table, const struct rss_breakdown *breakdown, struct error *error);
