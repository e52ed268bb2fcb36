#include "snapshot/holders/holders.h"

#include "snapshot/holders/breakdown.h"
#include "snapshot/holders/kept_groups.h"
#include "snapshot/holders/paths_notebook.h"
#include "snapshot/holders/unheld_groups.h"

/* A path may start at a module, which the graph reaches only through the interpreter. As a root, it leaves none of its
 * memory to whatever leads there. */
static void add_starts_to_roots(struct object_graph *graph, const struct subject *subject)
{
    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (subject->paths->previous[node])
            continue;
        const struct heap_block *block = subject_block(subject, node);

        if (block->verdict == BLOCK_REACHABLE && block->origin != ORIGIN_GLOBAL && !block->is_free)
            *VECTOR_ADD(&graph->roots) = node;
    }
}

/* Returns the group of each reachable position, and 0 for the others. */
static uint32_t *group_reachable(struct holder_groups *groups, struct candidates *candidates,
                                 const struct dominator_tree *tree)
{
    CLEANUP(keepers_deinit) struct keepers keepers = {0};
    AUTO_FREE uint32_t *retained = subject_compact_sizes(groups->subject, tree->nodes, tree->count);

    for (uint32_t position = tree->count - 1; position; position--)
        retained[tree->dominator[position]] += retained[position];
    candidates_settle(candidates, groups->subject, tree, retained);
    uint32_t *labels = keepers_find(&keepers, groups->subject, candidates, tree, retained);
    AUTO_FREE uint32_t *group_of_keeper = kept_groups_find(groups, &keepers, candidates);

    for (uint32_t position = 0; position < tree->count; position++)
        labels[position] = group_of_keeper[labels[position]];
    return labels;
}

uint32_t *holders_find(struct stored_snapshot *result, struct object_graph *graph, struct paths *paths,
                       const struct heap_map *map, const struct memory_source *source)
{
    CLEANUP(subject_deinit) struct subject subject;
    CLEANUP(holder_groups_deinit) struct holder_groups groups;
    CLEANUP(candidates_deinit) struct candidates candidates = {0};
    CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};

    paths_lead_through_outputs(paths);
    subject_init(&subject, paths, map, source);
    holder_groups_init(&groups, result, &subject);
    candidates_search(&candidates, &subject);
    add_starts_to_roots(graph, &subject);
    dominator_tree_build(&tree, graph);

    AUTO_FREE uint32_t *labels = group_reachable(&groups, &candidates, &tree);
    unheld_groups_find(&groups, &tree, labels);
    holder_groups_add_rows(&groups);
    free(tree.predecessors);
    tree.predecessors = NULL;

    uint32_t *holder_of_node = memory_allocate(graph->node_count, sizeof *holder_of_node);
    for (uint32_t position = 1; position < tree.count; position++) {
        labels[position] = groups.list.items[labels[position]].row;
        holder_of_node[tree.nodes[position]] = labels[position];
    }
    breakdown_add(&groups, &tree, labels);
    return holder_of_node;
}
