/* Takes edges out of a graph in place, and gives their memory back. */
#pragma once

#include "snapshot/graph/object_graph.h"

typedef bool edge_test(void *context, uint32_t from, uint32_t to);

/* Keeps the edges that pass the test, and all of the root's. It is inlined so that the test is too. */
ALWAYS_INLINE void edge_filter(struct object_graph *graph, edge_test *is_kept, void *context)
{
    uint32_t *edges = graph->edges.items;
    uint32_t kept = 0;

    for (uint32_t node = 1; node < graph->node_count; node++) {
        uint32_t first = graph->first_edge[node];
        uint32_t end = graph->first_edge[node + 1];

        graph->first_edge[node] = kept;
        for (uint32_t edge = first; edge < end; edge++)
            if (is_kept(context, node, edges[edge]))
                edges[kept++] = edges[edge];
    }
    graph->first_edge[graph->node_count] = kept;
    graph->edges.items = memory_resize(edges, kept, sizeof *edges);
    graph->edges.count = kept;
    graph->edges.capacity = kept;
}
