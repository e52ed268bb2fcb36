#include "snapshot/holders/dominators.h"

#include "tests/unit/base/unit.h"

/* A method that is quadratic on the large graphs would not end within the suite's time. */
enum { MOST_RANDOM_NODES = 40, RANDOM_GRAPHS = 3000, LARGE = 400000 };

static void start_graph(struct object_graph *graph, uint32_t node_count)
{
    *graph = (struct object_graph){.node_count = node_count};
    graph->first_edge = memory_allocate(node_count + 1, sizeof *graph->first_edge);
    VECTOR_RESERVE(&graph->edges, 1);
}

static void add_edge(struct object_graph *graph, uint32_t to)
{
    *VECTOR_ADD(&graph->edges) = to;
}

static void end_node(struct object_graph *graph, uint32_t node)
{
    graph->first_edge[node + 1] = (uint32_t)graph->edges.count;
}

/* The set of nodes that `node` reaches without going through any in `seen`, and those. */
static uint64_t reach(const struct object_graph *graph, uint32_t node, uint64_t seen)
{
    struct edge_list edges = object_graph_edges(graph, node);

    seen |= UINT64_C(1) << node;
    for (size_t edge = 0; edge < edges.count; edge++)
        if (!(seen >> edges.nodes[edge] & 1))
            seen = reach(graph, edges.nodes[edge], seen);
    return seen;
}

static uint32_t random_below(uint32_t limit)
{
    return (uint32_t)random() % limit;
}

/* Half of the edges lead to near nodes, which makes for deep trees. */
static void make_random_graph(struct object_graph *graph)
{
    uint32_t count = 2 + random_below(MOST_RANDOM_NODES - 1);
    uint32_t most_edges = 2 + random_below(4);

    start_graph(graph, count);
    for (uint32_t left = random_below(4); left; left--)
        *VECTOR_ADD(&graph->roots) = 1 + random_below(count - 1);
    for (uint32_t node = 1; node < count; node++) {
        for (uint32_t left = random_below(most_edges + 1); left; left--)
            add_edge(graph, 1 + (node + random_below(random_below(2) ? 3 : count)) % (count - 1));
        end_node(graph, node);
    }
}

TEST(a_node_dominates_what_cannot_be_reached_without_it)
{
    for (int round = 0; round < RANDOM_GRAPHS; round++) {
        CLEANUP(object_graph_deinit) struct object_graph graph;
        CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};
        uint64_t expected[MOST_RANDOM_NODES] = {0};
        uint64_t found[MOST_RANDOM_NODES] = {0};
        uint64_t sources[MOST_RANDOM_NODES] = {0};

        make_random_graph(&graph);
        uint64_t reached = reach(&graph, 0, 0);
        for (uint32_t node = 0; node < graph.node_count; node++) {
            struct edge_list edges = object_graph_edges(&graph, node);

            if (node)
                expected[node] = reached & ~reach(&graph, 0, UINT64_C(1) << node);
            for (size_t edge = 0; edge < edges.count; edge++)
                if (reached >> node & 1 && edges.nodes[edge] != node)
                    sources[edges.nodes[edge]] |= UINT64_C(1) << node;
        }

        dominator_tree_build(&tree, &graph);
        assert_int_equal(tree.count, __builtin_popcountll(reached));
        size_t index = 0;
        for (uint32_t position = 1; position < tree.count; position++) {
            uint64_t listed = 0;

            assert_true(tree.dominator[position] < position);
            for (uint32_t above = tree.dominator[position]; above; above = tree.dominator[above])
                found[tree.nodes[above]] |= UINT64_C(1) << tree.nodes[position];
            if (position >= tree.first_leaf) {
                assert_int_equal(UINT64_C(1) << tree.nodes[tree.dominator[position]], sources[tree.nodes[position]]);
                continue;
            }
            size_t end = predecessors_end(&tree, index);
            assert_int_equal(predecessors_start(&tree, end), index);
            for (; index < end; index++)
                listed |= UINT64_C(1) << tree.nodes[predecessor_at(&tree, index)];
            assert_int_equal(listed, sources[tree.nodes[position]]);
        }
        assert_memory_equal(found, expected, sizeof found);
    }
}

/* Each link also leads to one last node, as instances lead to their class. */
static void make_doubly_linked_list(struct object_graph *graph)
{
    start_graph(graph, LARGE + 2);
    *VECTOR_ADD(&graph->roots) = 1;
    for (uint32_t node = 1; node <= LARGE; node++) {
        if (node < LARGE)
            add_edge(graph, node + 1);
        if (node > 1)
            add_edge(graph, node - 1);
        add_edge(graph, LARGE + 1);
        end_node(graph, node);
    }
    end_node(graph, LARGE + 1);
}

TEST(each_link_of_a_long_list_dominates_the_next)
{
    CLEANUP(object_graph_deinit) struct object_graph graph;
    CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};

    make_doubly_linked_list(&graph);
    dominator_tree_build(&tree, &graph);
    for (uint32_t position = 1; position < tree.count; position++) {
        uint32_t node = tree.nodes[position];

        assert_int_equal(tree.nodes[tree.dominator[position]], node > LARGE ? 1 : node - 1);
    }
}

TEST(no_link_dominates_another_in_a_list_that_is_held_at_both_ends)
{
    CLEANUP(object_graph_deinit) struct object_graph graph;
    CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};

    make_doubly_linked_list(&graph);
    *VECTOR_ADD(&graph.roots) = LARGE;
    dominator_tree_build(&tree, &graph);
    assert_int_equal(tree.count, LARGE + 2);
    for (uint32_t position = 1; position < tree.count; position++)
        assert_int_equal(tree.dominator[position], 0);
}

/* Methods that climb the tree from each node's parent are quadratic on this one. */
TEST(many_nodes_hang_from_both_ends_of_a_long_chain)
{
    CLEANUP(object_graph_deinit) struct object_graph graph;
    CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};

    start_graph(&graph, 2 * LARGE + 1);
    *VECTOR_ADD(&graph.roots) = 1;
    for (uint32_t node = 1; node <= 2 * LARGE; node++) {
        if (node < LARGE)
            add_edge(&graph, node + 1);
        for (uint32_t leaf = LARGE + 1; (node == 1 || node == LARGE) && leaf <= 2 * LARGE; leaf++)
            add_edge(&graph, leaf);
        end_node(&graph, node);
    }
    dominator_tree_build(&tree, &graph);
    for (uint32_t position = 1; position < tree.count; position++) {
        uint32_t node = tree.nodes[position];

        assert_int_equal(tree.nodes[tree.dominator[position]], node > LARGE ? 1 : node - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_dominates_what_cannot_be_reached_without_it),
        cmocka_unit_test(each_link_of_a_long_list_dominates_the_next),
        cmocka_unit_test(no_link_dominates_another_in_a_list_that_is_held_at_both_ends),
        cmocka_unit_test(many_nodes_hang_from_both_ends_of_a_long_chain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
