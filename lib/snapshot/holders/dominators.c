/* This is Lengauer and Tarjan's method with simple path compression, which takes O(E log N) steps on any graph. Memory
 * is scarcer than time here, so each array is used again as soon as its first job is done. */
#include "snapshot/holders/dominators.h"

#include "snapshot/holders/edge_filter.h"

enum { MOST_REVERSAL_STEPS = 6 };

#define IS_LEAF (UINT32_C(1) << 31)

struct search {
    /* Of each node; 0 for the root and for one that it does not reach. A leaf has IS_LEAF and its parent's position. */
    uint32_t *position;
    uint32_t *parent;   /* for each position, the one from which the search came to it */
    uint8_t *in_degree; /* of each node, up to 2 */
    uint32_t count;
    uint32_t leaves;
};

static void count_edges_into(uint8_t *in_degree, const uint32_t *targets, size_t count)
{
    for (size_t edge = 0; edge < count; edge++)
        in_degree[targets[edge]] += in_degree[targets[edge]] < 2;
}

/* Returns whether the search has to go down to a node. If not, that is because it has been there, or it is a leaf. */
static inline bool reach(struct search *search, const struct object_graph *graph, uint32_t node, uint32_t parent)
{
    if (!node || search->position[node])
        return false;
    if (search->in_degree[node] == 1 && graph->first_edge[node] == graph->first_edge[node + 1]) {
        search->position[node] = IS_LEAF | parent;
        search->leaves++;
        return false;
    }
    search->parent[search->count] = parent;
    search->position[node] = search->count++;
    return true;
}

/* The stack has, for each level, the edge by which the search went down from it. That also tells the levels' nodes. */
static void search_from(struct search *search, const struct object_graph *graph, uint32_t start, uint32_t *stack)
{
    const uint32_t *edges = graph->edges.items;
    uint32_t node = start;
    uint32_t edge = graph->first_edge[node];
    size_t depth = 0;

    for (;;) {
        if (edge == graph->first_edge[node + 1]) {
            if (!depth)
                return;
            edge = stack[--depth] + 1;
            node = depth ? edges[stack[depth - 1]] : start;
        } else if (!reach(search, graph, edges[edge], search->position[node])) {
            edge++;
        } else {
            stack[depth++] = edge;
            node = edges[edge];
            edge = graph->first_edge[node];
        }
    }
}

static struct search search_graph(const struct object_graph *graph)
{
    struct search search = {.count = 1};
    AUTO_FREE uint32_t *stack = memory_resize(NULL, graph->node_count, sizeof *stack);

    search.position = memory_allocate(graph->node_count, sizeof *search.position);
    search.parent = memory_allocate(graph->node_count, sizeof *search.parent);
    search.in_degree = memory_allocate(graph->node_count, sizeof *search.in_degree);
    count_edges_into(search.in_degree, graph->edges.items, graph->edges.count);
    count_edges_into(search.in_degree, graph->roots.items, graph->roots.count);
    VECTOR_EACH (root, &graph->roots)
        if (reach(&search, graph, *root, 0))
            search_from(&search, graph, *root, stack);
    free(search.in_degree);
    search.in_degree = NULL;
    return search;
}

/* Whether an edge says more than the search's own tree does. */
static inline bool is_outside_tree(void *context, uint32_t from, uint32_t to)
{
    const struct search *search = context;
    uint32_t source = search->position[from];
    uint32_t target = search->position[to];

    return target && !(target & IS_LEAF) && (source || !from) && source != target && search->parent[target] != source;
}

struct reversal {
    const uint32_t *position;
    uint32_t *ends; /* for each position, the end of the part of its list that is still empty */
    uint32_t *predecessors;
    uint32_t limit; /* the edges to positions below this one are being moved */
};

static inline bool move_or_keep(void *context, uint32_t from, uint32_t target)
{
    struct reversal *reversal = context;

    if (target >= reversal->limit)
        return true;
    reversal->predecessors[--reversal->ends[target]] = reversal->position[from];
    return false;
}

/* Makes the edges lead to positions, and sets where each position's list of predecessors will end. */
static void count_predecessors(struct object_graph *graph, struct search *search, uint32_t *ends)
{
    VECTOR_EACH (edge, &graph->edges) {
        *edge = search->position[*edge];
        ends[*edge]++;
    }
    VECTOR_EACH (root, &graph->roots)
        if (is_outside_tree(search, 0, *root))
            ends[search->position[*root]]++;
    for (uint32_t position = 1; position < search->count; position++)
        ends[position] += ends[position - 1] + 1;
}

/* `ends` has a zero for each position. The graph must have only the edges outside the search's tree. Many edges are
 * moved in several steps, so that the old ones shrink as the new ones' pages are first touched. */
static void list_predecessors(struct dominator_tree *tree, struct object_graph *graph, struct search *search,
                              uint32_t *ends)
{
    size_t steps = MIN(1 + 2 * graph->edges.count / tree->first_leaf, MOST_REVERSAL_STEPS);

    count_predecessors(graph, search, ends);
    tree->predecessor_count = ends[tree->first_leaf - 1];
    tree->predecessors = memory_resize(NULL, tree->predecessor_count, sizeof *tree->predecessors);
    struct reversal reversal = {search->position, ends, tree->predecessors, 0};

    for (size_t step = 1; step <= steps; step++) {
        uint64_t filled = (uint64_t)tree->predecessor_count * step / steps;

        while (reversal.limit < tree->first_leaf && ends[reversal.limit] <= filled)
            reversal.limit++;
        edge_filter(graph, move_or_keep, &reversal);
    }
    VECTOR_EACH (root, &graph->roots)
        if (is_outside_tree(search, 0, *root))
            tree->predecessors[--ends[search->position[*root]]] = 0;
    for (uint32_t position = 1; position < tree->first_leaf; position++)
        tree->predecessors[ends[position] - 1] = search->parent[position] | PREDECESSOR_IS_FIRST;
}

/* The positions above the one that is being worked on, joined as in the search's tree. */
struct forest {
    uint32_t *ancestor;
    uint32_t *semidominator;
    uint32_t *least; /* the position with the lowest semidominator, from each up to but not including its ancestor */
};

/* Returns the position with the lowest semidominator among `start` and its ancestors above `current`, and shortens the
 * path. The way up turns the links round, so that the way down needs no stack. */
static inline uint32_t find_least(const struct forest *forest, uint32_t start, uint32_t current)
{
    uint32_t above = start;
    uint32_t below = 0;

    while (forest->ancestor[above] > current) {
        uint32_t next = forest->ancestor[above];

        forest->ancestor[above] = below;
        below = above;
        above = next;
    }
    while (below) {
        uint32_t next = forest->ancestor[below];

        if (forest->semidominator[forest->least[above]] < forest->semidominator[forest->least[below]])
            forest->least[below] = forest->least[above];
        forest->ancestor[below] = forest->ancestor[above];
        above = below;
        below = next;
    }
    return forest->least[start];
}

/* An entry of `dominator` has three jobs in turn. It heads the list of the positions that wait for this one, their
 * semidominator. Then it links this one into such a list. Then it has the dominator, or else an earlier position that
 * has the same one. */
static void find_dominators(struct dominator_tree *tree, const struct forest *forest)
{
    uint32_t *dominator = tree->dominator;
    size_t end = tree->predecessor_count;

    for (uint32_t current = tree->first_leaf; current--;) {
        for (uint32_t waiting = dominator[current]; waiting;) {
            uint32_t next = dominator[waiting];
            uint32_t least = current ? find_least(forest, waiting, current) : waiting;

            dominator[waiting] = forest->semidominator[least] < current ? least : current;
            waiting = next;
        }
        if (!current)
            break;
        uint32_t parent = forest->ancestor[current];
        uint32_t lowest = parent;

        while (!(tree->predecessors[--end] & PREDECESSOR_IS_FIRST)) {
            uint32_t source = tree->predecessors[end];

            if (source > current)
                source = forest->semidominator[find_least(forest, source, current)];
            lowest = MIN(lowest, source);
        }
        forest->semidominator[current] = lowest;
        forest->least[current] = current;
        if (lowest == parent) {
            dominator[current] = parent;
        } else {
            dominator[current] = dominator[lowest];
            dominator[lowest] = current;
        }
    }
    dominator[0] = 0;
    for (uint32_t position = 1; position < tree->first_leaf; position++)
        if (dominator[position] != forest->semidominator[position])
            dominator[position] = dominator[dominator[position]];
}

static void place_nodes(struct dominator_tree *tree, const uint32_t *positions, uint32_t node_count)
{
    uint32_t next_leaf = tree->first_leaf;

    tree->nodes = memory_allocate(tree->count, sizeof *tree->nodes);
    tree->dominator = memory_resize(tree->dominator, tree->count, sizeof *tree->dominator);
    for (uint32_t node = 1; node < node_count; node++) {
        if (positions[node] & IS_LEAF) {
            tree->dominator[next_leaf] = positions[node] & ~IS_LEAF;
            tree->nodes[next_leaf++] = node;
        } else if (positions[node]) {
            tree->nodes[positions[node]] = node;
        }
    }
}

void dominator_tree_build(struct dominator_tree *tree, struct object_graph *graph)
{
    struct search search = search_graph(graph);

    tree->first_leaf = search.count;
    tree->count = search.count + search.leaves;
    edge_filter(graph, is_outside_tree, &search);
    uint32_t *scratch = memory_allocate(search.count, sizeof *scratch);
    list_predecessors(tree, graph, &search, scratch);
    object_graph_drop_edges(graph);

    struct forest forest = {.ancestor = search.parent, .least = scratch};
    forest.semidominator = memory_allocate(search.count, sizeof *forest.semidominator);
    tree->dominator = memory_allocate(search.count, sizeof *tree->dominator);
    find_dominators(tree, &forest);
    free(forest.ancestor);
    free(forest.semidominator);
    free(forest.least);

    place_nodes(tree, search.position, graph->node_count);
    free(search.position);
}

void dominator_tree_deinit(struct dominator_tree *tree)
{
    free(tree->nodes);
    free(tree->dominator);
    free(tree->predecessors);
    *tree = (struct dominator_tree){0};
}
