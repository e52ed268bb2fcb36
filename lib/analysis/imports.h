/* An import is a one-off, however long it takes and whenever it comes, unless the same line goes on importing. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/courses.h"

/* Sets `is_one_off` for the counter sets of such imports, and `is_import` for the rows that have other imports. */
void imports_mark(struct courses *courses, struct analysis *analysis);
