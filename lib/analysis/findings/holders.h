/* Finds the other end of a finding: the variable that keeps what its line allocates. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/findings/line_table.h"

/* Fills in `holders`, if a snapshot shows them. The table and the series are those of the finding's process. */
void finding_find_holders(struct finding *finding, struct analysis *analysis, const struct line_table *table,
                          const struct snapshot_series *series);
