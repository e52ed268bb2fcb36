/* An import is a one-off, however long it takes and whenever it comes, unless the same line goes on importing. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/row_trends.h"

/* Sets `is_one_off` for the counter sets of such imports, and `is_import` for the rows that have other imports. */
void imports_flag_one_offs(struct row_trends *trends, struct analysis *analysis);
