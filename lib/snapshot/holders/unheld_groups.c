#include "snapshot/holders/unheld_groups.h"

static const struct {
    const char *path;
    enum holder_kind kind;
} UNHELD_ROWS[] = {
    [BLOCK_REACHABLE] = {HOLDER_UNKNOWN_PATH, HOLDER_REACHABLE}, /* only unheld blocks lead to it */
    [BLOCK_UNCERTAIN] = {HOLDER_UNKNOWN_PATH, HOLDER_REACHABLE},
    [BLOCK_GARBAGE] = {"garbage cycles", HOLDER_GARBAGE},
    [BLOCK_LOST] = {"lost blocks", HOLDER_LOST},
};

/* How much a block's type says about the blocks that it is joined with. Objects that keep others say most. */
enum rank {
    RANK_NONE, /* the block is reachable */
    RANK_UNTYPED,
    RANK_CLASS,
    RANK_OBJECT,
    RANK_CONTAINER,
    RANK_BUILTIN_OWNER,
    RANK_OWNER,
};

/* The labels of unheld positions form trees, each of which has its best block at the top. */
struct clusters {
    const struct subject *subject;
    const struct dominator_tree *tree;
    uint32_t *labels;
    uint8_t *ranks; /* enum rank, for each position */
};

static const struct heap_block *block_at(const struct clusters *clusters, uint32_t position)
{
    return subject_block(clusters->subject, clusters->tree->nodes[position]);
}

static enum rank rank_of(const struct subject *subject, uint32_t node, bool keeps_objects)
{
    const struct heap_block *block = subject_block(subject, node);

    if (!block->is_object)
        return subject->map->types.items[block->type].kind == TYPE_CLASS ? RANK_CLASS : RANK_UNTYPED;
    if (!keeps_objects)
        return RANK_OBJECT;
    if (subject_has_trait(subject, node, TRAIT_CONTAINER))
        return RANK_CONTAINER;
    return subject_has_trait(subject, node, TRAIT_BUILTIN) ? RANK_BUILTIN_OWNER : RANK_OWNER;
}

/* Returns whether there is any unheld block. */
static bool start_clusters(const struct clusters *clusters)
{
    bool has_any = false;

    for (uint32_t position = 1; position < clusters->tree->count; position++) {
        if (clusters->labels[position])
            continue;
        clusters->labels[position] = position;
        clusters->ranks[position] = rank_of(clusters->subject, clusters->tree->nodes[position], false);
        has_any = true;
    }
    return has_any;
}

static uint32_t find_top(uint32_t *labels, uint32_t position)
{
    while (labels[position] != position) {
        labels[position] = labels[labels[position]];
        position = labels[position];
    }
    return position;
}

static void raise_rank(const struct clusters *clusters, uint32_t from, uint32_t to)
{
    if (block_at(clusters, to)->is_object)
        clusters->ranks[from] = rank_of(clusters->subject, clusters->tree->nodes[from], true);
}

/* A tie goes by the types' order, so that clusters of one shape have one type wherever the search entered them. */
static bool is_better(const struct clusters *clusters, uint32_t one, uint32_t other)
{
    if (clusters->ranks[one] != clusters->ranks[other])
        return clusters->ranks[one] > clusters->ranks[other];
    return subject_type(clusters->subject, clusters->tree->nodes[one]) <=
           subject_type(clusters->subject, clusters->tree->nodes[other]);
}

static void join(const struct clusters *clusters, uint32_t from, uint32_t to)
{
    uint32_t one = find_top(clusters->labels, from);
    uint32_t other = find_top(clusters->labels, to);

    if (is_better(clusters, one, other))
        clusters->labels[other] = one;
    else
        clusters->labels[one] = other;
}

static void visit_unheld_edges(const struct clusters *clusters,
                               void (*visit)(const struct clusters *clusters, uint32_t from, uint32_t to))
{
    size_t first = 0;

    for (uint32_t leaf = clusters->tree->first_leaf; leaf < clusters->tree->count; leaf++)
        if (clusters->ranks[leaf] && clusters->ranks[clusters->tree->dominator[leaf]])
            visit(clusters, clusters->tree->dominator[leaf], leaf);
    for (uint32_t position = 1; position < clusters->tree->first_leaf; position++) {
        size_t end = predecessors_end(clusters->tree, first);

        for (size_t index = first; index < end && clusters->ranks[position]; index++)
            if (clusters->ranks[predecessor_at(clusters->tree, index)])
                visit(clusters, predecessor_at(clusters->tree, index), position);
        first = end;
    }
}

/* `known` has the groups that have been asked for, by verdict and type. */
static uint32_t group_of_top(struct holder_groups *groups, struct map *known, uint32_t node)
{
    enum heap_verdict verdict = subject_block(groups->subject, node)->verdict;
    uint32_t type = rank_of(groups->subject, node, false) == RANK_UNTYPED ? 0 : subject_type(groups->subject, node);
    uint32_t group = map_get(known, map_key_of_pair(verdict, type));

    if (!group) {

        uint32_t untyped = holder_groups_find(groups, UNHELD_ROWS[verdict].path, 0, UNHELD_ROWS[verdict].kind, 0);

        group = holder_groups_find(groups, UNHELD_ROWS[verdict].path, type, UNHELD_ROWS[verdict].kind, untyped);
        map_put(known, map_key_of_pair(verdict, type), group);
    }
    return group;
}

void unheld_groups_find(struct holder_groups *groups, const struct dominator_tree *tree, uint32_t *labels)
{
    AUTO_FREE uint8_t *ranks = memory_allocate(tree->count, sizeof *ranks);
    CLEANUP(map_deinit) struct map known = {0};
    struct clusters clusters = {groups->subject, tree, labels, ranks};

    if (!start_clusters(&clusters))
        return;
    visit_unheld_edges(&clusters, raise_rank);
    visit_unheld_edges(&clusters, join);
    for (uint32_t position = 1; position < tree->count; position++)
        if (ranks[position])
            labels[position] = find_top(labels, position);
    for (uint32_t position = 1; position < tree->count; position++) {
        if (!ranks[position])
            continue;
        labels[position] = group_of_top(groups, &known, tree->nodes[labels[position]]);
        groups->list.items[labels[position]].bytes += subject_bytes(groups->subject, tree->nodes[position]);
    }
}
