/* A flame graph, pruned to what can be seen. Only the branches that are wide enough are ever worked out. */
#pragma once

#include "viewer/server/flame_tree.h"

/* A frame's width is the sum of both amounts. Only the measure `change` has a loss. */
struct flame_weight {
    uint64_t gained;
    uint64_t lost;
};

struct flame_frame {
    uint32_t depth;
    uint32_t label; /* 0 at the root */
    struct flame_weight weight;
};

/* In depth-first order, the widest child first. */
typedef VECTOR(struct flame_frame) flame_vector;

/* `weights` gives, for each call of the tree, the weight of the stacks that end there. If the query has a focus, the
 * branches beside the path to it are left out, and widths are judged against the deepest frame found on that path. */
void flame_build(flame_vector *flame, const struct flame_tree *tree, const struct flame_weight *weights,
                 const struct query *query);

static inline uint64_t flame_width(struct flame_weight weight)
{
    return weight.gained + weight.lost;
}

static inline void flame_weight_add(struct flame_weight *sum, struct flame_weight weight)
{
    sum->gained += weight.gained;
    sum->lost += weight.lost;
}
