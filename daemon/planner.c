#include "daemon/planner.h"

#include <pthread.h>

struct planner {
    struct catalog *catalog;
    struct hook_rules rules;
    pthread_mutex_t lock;
    VECTOR(struct hook_plan *) plans; /* by the binary's id; NULL until it is made */
};

struct planner *planner_create(struct catalog *catalog)
{
    struct planner *planner = memory_allocate(1, sizeof *planner);

    planner->catalog = catalog;
    hook_rules_add_built_in(&planner->rules);
    pthread_mutex_init(&planner->lock, NULL);
    return planner;
}

static struct hook_plan *make_plan(const struct planner *planner, const struct binary *binary)
{
    struct hook_plan *plan = memory_allocate(1, sizeof *plan);
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (binary && code_image_init_file(&image, binary_file(binary)))
        hook_plan_init(plan, &planner->rules, &image);
    return plan;
}

const struct hook_plan *planner_plan(struct planner *planner, uint32_t binary_id)
{
    pthread_mutex_lock(&planner->lock);
    while (planner->plans.count <= binary_id)
        *VECTOR_ADD(&planner->plans) = NULL;
    if (!planner->plans.items[binary_id])
        planner->plans.items[binary_id] = make_plan(planner, catalog_binary(planner->catalog, binary_id)->elf);
    const struct hook_plan *plan = planner->plans.items[binary_id];
    pthread_mutex_unlock(&planner->lock);
    return plan;
}
