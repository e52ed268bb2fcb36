#include "snapshot/graph/reachability.h"

struct node_list {
    VECTOR(uint32_t) nodes;
};

static bool is_reached(const struct draft_graph *draft, uint32_t node)
{
    return draft->marks[node] & MARK_REACHED;
}

static bool take_if_believed(struct draft_graph *draft, uint32_t edge)
{
    if (edge_kind(edge) == REFERENCE_DOUBTFUL || is_reached(draft, edge_node(edge)))
        return false;
    draft->marks[edge_node(edge)] |= MARK_REACHED;
    return true;
}

static void reach(struct draft_graph *draft, uint32_t node)
{
    draft_spread(draft, node, take_if_believed);
}

/* Reaches all that the node leads to. If it was not reached before, it becomes one of the entries. */
static void try_entry(struct draft_graph *draft, struct node_list *entries, uint32_t node)
{
    if (is_reached(draft, node))
        return;
    *VECTOR_ADD(&entries->nodes) = node;
    reach(draft, node);
}

/* Of the entries that were tried since the queue had the length `start`, keeps those that no other leads to, such as
 * the head of a list. None can be reached from an earlier one, so a second search in reverse order finds the rest. */
static void keep_outermost_entries(struct draft_graph *draft, struct node_list *entries, size_t start)
{
    if (entries->nodes.count < 2)
        return;
    for (size_t index = start; index < draft->queue.count; index++)
        draft->marks[draft->queue.items[index]] &= ~MARK_REACHED;
    draft->queue.count = start;
    for (size_t index = entries->nodes.count; index--;) {
        uint32_t *entry = &entries->nodes.items[index];

        if (is_reached(draft, *entry))
            *entry = 0;
        else
            reach(draft, *entry);
    }
    VECTOR_KEEP_IF(entry, &entries->nodes, *entry);
}

static void toggle_entry_marks(struct draft_graph *draft, const struct node_list *entries)
{
    VECTOR_EACH (entry, &entries->nodes)
        draft->marks[*entry] ^= MARK_ENTRY;
}

/* Follows the doubtful edges of the queue's nodes from `first` on, round by round, and believes those that are needed.
 */
static void follow_doubtful_edges(struct draft_graph *draft, size_t first)
{
    struct node_list entries = {0};

    while (first < draft->queue.count) {
        size_t end = draft->queue.count;

        entries.nodes.count = 0;
        for (size_t index = first; index < end; index++) {
            uint32_t node = draft->queue.items[index];

            DRAFT_EACH_EDGE (edge, draft, node)
                if (edge_kind(*edge) == REFERENCE_DOUBTFUL)
                    try_entry(draft, &entries, edge_node(*edge));
        }
        keep_outermost_entries(draft, &entries, end);
        toggle_entry_marks(draft, &entries);
        for (size_t index = first; index < end && entries.nodes.count; index++) {
            uint32_t node = draft->queue.items[index];

            DRAFT_EACH_EDGE (edge, draft, node)
                if (edge_kind(*edge) == REFERENCE_DOUBTFUL && draft->marks[edge_node(*edge)] & MARK_ENTRY)
                    *edge = edge_make(edge_node(*edge), REFERENCE_POSSIBLE);
        }
        toggle_entry_marks(draft, &entries);
        first = end;
    }
    VECTOR_FREE(&entries.nodes);
}

static void follow_doubtful_roots(struct draft_graph *draft)
{
    struct node_list entries = {0};
    size_t start = draft->queue.count;

    VECTOR_EACH (root, &draft->roots)
        try_entry(draft, &entries, edge_node(root->edge));
    keep_outermost_entries(draft, &entries, start);
    toggle_entry_marks(draft, &entries);
    VECTOR_EACH (root, &draft->roots) {
        uint32_t node = edge_node(root->edge);

        if (!(draft->marks[node] & MARK_ENTRY))
            continue;
        draft->marks[node] &= ~MARK_ENTRY;
        *VECTOR_ADD(&draft->graph->roots) = node;
        if (root->is_of_thread)
            *VECTOR_ADD(&draft->graph->thread_roots) = root->place;
    }
    VECTOR_FREE(&entries.nodes);
    follow_doubtful_edges(draft, start);
}

void reachability_mark(struct draft_graph *draft)
{
    struct object_graph *graph = draft->graph;

    VECTOR_RESERVE(&draft->queue, graph->node_count);
    VECTOR_EACH (root, &draft->roots)
        if (edge_kind(root->edge) != REFERENCE_DOUBTFUL)
            *VECTOR_ADD(&graph->roots) = edge_node(root->edge);
    for (uint32_t node = 1; node < graph->node_count; node++)
        if (draft_block(draft, node)->origin == ORIGIN_GLOBAL)
            *VECTOR_ADD(&graph->roots) = node;
    VECTOR_EACH (root, &graph->roots)
        reach(draft, *root);
    follow_doubtful_edges(draft, 0);
    follow_doubtful_roots(draft);
}

/* Garbage that points at a live cache does not keep it, so no edge joins two verdicts. */
static bool is_believed(const struct draft_graph *draft, uint32_t node, uint32_t edge)
{
    if (is_reached(draft, node))
        return edge && edge_kind(edge) != REFERENCE_DOUBTFUL;

    const struct heap_block *block = draft_block(draft, node);
    const struct heap_block *target = draft_block(draft, edge_node(edge));
    return edge && !block->is_free && !target->is_free && target->verdict == block->verdict;
}

static void keep_believed_edges(struct draft_graph *draft)
{
    struct object_graph *graph = draft->graph;
    uint32_t kept = 0;

    for (uint32_t node = 1; node < graph->node_count; node++) {
        uint32_t first = kept;

        DRAFT_EACH_EDGE (edge, draft, node)
            if (is_believed(draft, node, *edge))
                graph->edges.items[kept++] = edge_node(*edge);
        graph->first_edge[node] = first;
    }
    graph->first_edge[graph->node_count] = kept;
    graph->edges.count = kept;
    graph->edges.capacity = kept + 1;
    graph->edges.items = memory_resize(graph->edges.items, graph->edges.capacity, sizeof *graph->edges.items);
}

void reachability_finish(struct draft_graph *draft)
{
    struct node_list entries = {0};

    keep_believed_edges(draft);
    draft->queue.count = 0;
    /* Any node of a cycle could be its entry, and an object makes a better one than a table or a native block. */
    for (uint32_t node = 1; node < draft->graph->node_count; node++)
        if (draft_block(draft, node)->is_object && !draft_block(draft, node)->is_free)
            try_entry(draft, &entries, node);
    for (uint32_t node = 1; node < draft->graph->node_count; node++)
        if (!draft_block(draft, node)->is_free)
            try_entry(draft, &entries, node);
    keep_outermost_entries(draft, &entries, 0);
    VECTOR_EACH (entry, &entries.nodes)
        *VECTOR_ADD(&draft->graph->roots) = *entry;
    VECTOR_FREE(&entries.nodes);
}
