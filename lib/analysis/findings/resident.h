/* The findings that no live block explains, from the samples of resident memory. docs/reference.md has the rules. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/rss/rss_breakdown.h"

/* The findings of the process's blocks must already be in the list, since the new findings absorb some of them. */
bool findings_add_resident(struct finding_list *list, struct analysis *analysis, const struct rss_breakdown *breakdown,
                           struct error *error);
