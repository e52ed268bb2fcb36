/* Reads the references of all blocks and roots into a draft of the graph. */
#pragma once

#include "snapshot/graph/draft_graph.h"

/* Returns false if there are more than `most_edges`. Of the pointers to a Python object whose count is explained
 * without them, none is kept: they are borrowed, weak or stale. */
bool edges_read(struct draft_graph *draft, const struct python_frames *frames, size_t most_edges);
