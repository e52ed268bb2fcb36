/* Makes sure that the lost blocks of a running process are lost.
 *
 * While the graph was read, the process may have freed a block, or moved its only pointer to a place that had been read
 * already. So a block stays lost only if its own page has not changed since before the blocks were found, its allocator
 * still has it, and no block, changed page, stack or register points to it while the process is held.
 *
 * That is exact if all pages can be compared during the hold. In a larger process a page might change and change back
 * unseen, so there all pages are searched twice more, and a pointer counts even in free space. */
#pragma once

#include "snapshot/graph/draft_graph.h"
#include "snapshot/graph/page_hashes.h"

/* The blocks that fail become uncertain, or free. This refreshes the source. */
void confirm_lost(struct draft_graph *draft, const struct page_hashes *before);
