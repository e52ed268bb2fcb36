/* Builds the graph of a finished map, and sets the verdicts of its blocks. */
#pragma once

#include "snapshot/graph/object_graph.h"
#include "snapshot/graph/page_hashes.h"
#include "snapshot/python/frames.h"

/* `before` was taken before the blocks were found. If it is empty, only a still source has lost blocks. Returns false
 * if there are more than `most_edges`. The graph needs object_graph_deinit either way. */
bool graph_build(struct object_graph *graph, struct python_heap *python, const struct python_frames *frames,
                 const struct page_hashes *before, size_t most_edges);
