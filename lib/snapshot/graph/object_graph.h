/* What keeps what. A node is the number of a block, and node 0 is the root.
 *
 * A finished graph has only the references that are believed, and every block that is not free can be reached from the
 * root. The root leads to the globals, to what frames, stacks and registers keep, and to enough blocks of each other
 * verdict to reach the rest. A node may have the same edge twice. */
#pragma once

#include "base/vector.h"

/* A word that is believed to keep a block: in a thread's stack, TLS or registers, or left with the kernel. */
struct thread_root {
    uint32_t node;
    int32_t tid; /* 0 if it is not known */
    bool is_tls;
    bool is_in_kernel; /* the data of an epoll event or of a timer */
};

/* All zeros is empty. */
struct object_graph {
    uint32_t node_count;
    /* The edges of a node other than the root run from first_edge[node] up to first_edge[node + 1]. */
    uint32_t *first_edge;
    VECTOR(uint32_t) edges;
    VECTOR(uint32_t) roots; /* the root's edges */
    VECTOR(struct thread_root) thread_roots;
};

struct edge_list {
    const uint32_t *nodes;
    size_t count;
};

static inline struct edge_list object_graph_edges(const struct object_graph *graph, uint32_t node)
{
    if (!node)
        return (struct edge_list){graph->roots.items, graph->roots.count};
    return (struct edge_list){graph->edges.items + graph->first_edge[node],
                              graph->first_edge[node + 1] - graph->first_edge[node]};
}

/* Frees the edges, which is most of it. The roots stay. */
static inline void object_graph_drop_edges(struct object_graph *graph)
{
    free(graph->first_edge);
    graph->first_edge = NULL;
    VECTOR_FREE(&graph->edges);
}

static inline void object_graph_deinit(struct object_graph *graph)
{
    object_graph_drop_edges(graph);
    VECTOR_FREE(&graph->roots);
    VECTOR_FREE(&graph->thread_roots);
}
