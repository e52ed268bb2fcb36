/* The graph while it is being built. Its edges still say how far they can be believed, and its nodes have marks. */
#pragma once

#include "snapshot/graph/object_graph.h"
#include "snapshot/python/frames.h"

/* An edge has its enum reference_kind above the number of its target. An edge of 0 has been dropped. */
enum { EDGE_NODE_BITS = 30 };

enum node_mark {
    MARK_MENTIONED = 1 << 0,  /* some word that is not believed may point to it, so it is never called lost */
    MARK_UNCOUNTED = 1 << 1,  /* an object whose reference count says nothing */
    MARK_DIED = 1 << 2,       /* it was freed while the heap was being read */
    MARK_REACHED = 1 << 3,    /* a believed way leads to it from the root */
    MARK_ENTRY = 1 << 4,      /* it was reached by a doubtful reference, for lack of a better one */
    MARK_TLS = MARK_ENTRY,    /* only while the edges are read: it is part of the main thread's TLS */
    MARK_POINTED_TO = 1 << 5, /* an unreached block has a pointer to it that is not counted */
    MARK_KEPT = 1 << 6,       /* an object that the cycle collector would keep */
    MARK_JUDGED = 1 << 7,
};

struct draft_root {
    uint32_t edge;
    bool is_of_thread; /* otherwise it is in a Python frame */
    struct thread_root place;
};

/* Start with the first two fields, and zeros. */
struct draft_graph {
    struct object_graph *graph;
    struct python_heap *python; /* which also gives the source and the map */
    uint8_t *marks;
    int32_t *unexplained; /* an object's reference count, less the references to it that were found and are counted */
    VECTOR(struct draft_root) roots;
    VECTOR(uint32_t) queue; /* nodes in the order in which a search came to them */
};

static inline void draft_graph_deinit(struct draft_graph *draft)
{
    free(draft->marks);
    free(draft->unexplained);
    VECTOR_FREE(&draft->roots);
    VECTOR_FREE(&draft->queue);
}

static inline uint32_t edge_make(uint32_t node, enum reference_kind kind)
{
    return (uint32_t)kind << EDGE_NODE_BITS | node;
}

static inline uint32_t edge_node(uint32_t edge)
{
    return edge & ((1U << EDGE_NODE_BITS) - 1);
}

static inline enum reference_kind edge_kind(uint32_t edge)
{
    return (enum reference_kind)(edge >> EDGE_NODE_BITS);
}

static inline struct heap_block *draft_block(const struct draft_graph *draft, uint32_t node)
{
    return &draft->python->map->blocks.items[node];
}

// NOLINTBEGIN(bugprone-macro-parentheses): `edge` is the name that is declared
#define DRAFT_EACH_EDGE(edge, draft, node)                                                            \
    for (uint32_t *edge = (draft)->graph->edges.items + (draft)->graph->first_edge[node],             \
                  *edge##_end = (draft)->graph->edges.items + (draft)->graph->first_edge[(node) + 1]; \
         edge < edge##_end; edge++)
// NOLINTEND(bugprone-macro-parentheses)

/* Takes an edge's target into a search and returns true, unless it is in it already or does not belong there. */
typedef bool edge_taker(struct draft_graph *draft, uint32_t edge);

/* Searches breadth first from a node, and adds all that it takes to the queue. */
ALWAYS_INLINE void draft_spread(struct draft_graph *draft, uint32_t start, edge_taker *take)
{
    size_t next = draft->queue.count;

    if (!take(draft, start))
        return;
    *VECTOR_ADD(&draft->queue) = start;
    for (; next < draft->queue.count; next++) {
        uint32_t node = draft->queue.items[next];

        DRAFT_EACH_EDGE (edge, draft, node)
            if (*edge && take(draft, *edge))
                *VECTOR_ADD(&draft->queue) = edge_node(*edge);
    }
}
