/* Memory that an import takes is not growth, however long the import lasts and whenever it comes. The exception is a
 * line that goes on importing. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/row_trends.h"

/* Sets `is_one_off` for the counter sets of ordinary imports, and `is_import` for the rows that go on importing. */
void imports_flag_one_offs(struct row_trends *trends, struct analysis *analysis);
