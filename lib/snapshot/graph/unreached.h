/* The verdicts on the blocks that no root leads to. Garbage is told as CPython's collector tells it: by reference
 * counts that the references inside a group fully explain. */
#pragma once

#include "snapshot/graph/draft_graph.h"

/* Sets the verdicts. If the process runs, the blocks that are called lost have yet to be confirmed. */
void unreached_judge(struct draft_graph *draft);
/* If the node is lost, makes it uncertain, with all lost blocks that it leads to. */
void unreached_doubt(struct draft_graph *draft, uint32_t node);
