/* Decides which references are believed. A doubtful one is believed only where nothing better leads to its target. */
#pragma once

#include "snapshot/graph/draft_graph.h"

/* Marks the nodes that the globals, frames and threads keep, and gives the graph those roots. */
void reachability_mark(struct draft_graph *draft);
/* Once the other nodes have their verdicts: leaves only the believed edges, and joins those nodes to the root too. */
void reachability_finish(struct draft_graph *draft);
