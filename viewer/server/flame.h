/* A flame graph, pruned to what can be seen. Only the branches that are wide enough are ever worked out. */
#pragma once

#include "viewer/server/outline.h"

/* Its width is the sum of the two. Only a change has the second. */
struct flame_weight {
    uint64_t gained;
    uint64_t lost;
};

struct flame_frame {
    uint32_t depth;
    uint32_t label; /* 0 at the root */
    struct flame_weight weight;
};

struct flame {
    struct flame_frame *items; /* each before those that it holds, the widest first */
    size_t count;
    size_t capacity;
};

/* `weights` has those of the stacks that end at each call of the outline. Along the query's focus, as far as that
 * exists, other branches are left out, and what is wide enough is judged from there. */
void flame_build(struct flame *flame, const struct outline *outline, const struct flame_weight *weights,
                 const struct query *query);

static inline void flame_deinit(struct flame *flame)
{
    VECTOR_FREE(flame);
}

static inline uint64_t flame_width(struct flame_weight weight)
{
    return weight.gained + weight.lost;
}

static inline void flame_weight_add(struct flame_weight *sum, struct flame_weight weight)
{
    sum->gained += weight.gained;
    sum->lost += weight.lost;
}
