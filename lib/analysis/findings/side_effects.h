/* Blocks that pile up leave holes between them, which their allocator cannot give back. That is the same cause. */
#pragma once

#include "analysis/findings/finding.h"

/* Makes the free memory that a process's growing blocks pin part of their finding. That process's findings are those
 * from `first` on. */
void findings_fold_side_effects(struct finding_list *list, size_t first);
