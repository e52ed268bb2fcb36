/* Rewords a finding whose holders are known, so that it says what to change at the variable. */
#pragma once

#include "analysis/findings/finding.h"

/* It may also give the finding a better `what`, and makes it one of garbage if that is what its blocks are. */
void finding_apply_holders(struct finding *finding);
