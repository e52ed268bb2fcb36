/* Names what a finding's blocks are, such as "tensors" or a Python type. data/contents.txt has the rules. */
#pragma once

#include "analysis/findings/finding.h"
#include "store/tables/memory_history.h"

/* Sets `what` from the finding's heap and stack, or from the types of its line's Python objects. It also adds the
 * advice that there is for such blocks. */
void contents_describe(struct finding *finding, struct analysis *analysis, const struct memory_history *history);
