/* What the blocks of a stack are, in the user's words. data/contents.txt has the rules. */
#pragma once

#include "analysis/findings/finding.h"

/* Sets `what` from the finding's heap and stack. With `advises`, it also adds what to do if such blocks pile up. */
void contents_describe(struct finding *finding, struct analysis *analysis, bool advises);
