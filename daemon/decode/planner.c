#include "daemon/decode/planner.h"

#include "base/mutex.h"

struct planner {
    struct stack_table *stack_table;
    pthread_mutex_t lock;
    struct interner hooks;
    VECTOR(struct rule_set *) rule_sets; /* by the id of their hooks, less one */
};

struct planner *planner_create(struct stack_table *stack_table)
{
    struct planner *planner = memory_allocate(1, sizeof *planner);

    planner->stack_table = stack_table;
    pthread_mutex_init(&planner->lock, NULL);
    return planner;
}

static void destroy_rule_set(struct rule_set *rule_set)
{
    VECTOR_EACH (plan, &rule_set->plans) {
        if (*plan)
            hook_plan_deinit(*plan);
        free(*plan);
    }
    VECTOR_FREE(&rule_set->plans);
    hook_rules_deinit(&rule_set->rules);
    free(rule_set);
}

void planner_destroy(struct planner *planner)
{
    VECTOR_FREE_EACH(&planner->rule_sets, destroy_rule_set);
    interner_deinit(&planner->hooks);
    free(planner);
}

/* The rules go on the heap, since they are too large for the small stack of an image's thread. */
static bool check_hooks(const char *hooks, struct error *error)
{
    AUTO_FREE struct hook_rules *trial = memory_allocate(1, sizeof *trial);
    bool are_sound = hook_rules_add_specs(trial, hooks, error);

    hook_rules_deinit(trial);
    return are_sound;
}

struct rule_set *planner_find_rule_set(struct planner *planner, const char *hooks, struct error *error)
{
    if (*hooks && !check_hooks(hooks, error))
        return NULL;
    AUTO_LOCK(&planner->lock);
    uint32_t id = interner_add_text(&planner->hooks, hooks);
    if (id > planner->rule_sets.count) {
        struct rule_set *added = memory_allocate(1, sizeof *added);

        *VECTOR_ADD(&planner->rule_sets) = added;
        hook_rules_add_built_in(&added->rules);
        added->built_in_count = added->rules.rules.count;
        hook_rules_add_specs(&added->rules, hooks, error);
    }
    return planner->rule_sets.items[id - 1];
}

static struct hook_plan *make_plan(const struct hook_rules *rules, const struct stack_table_binary *binary)
{
    struct hook_plan *plan = memory_allocate(1, sizeof *plan);
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (binary->elf && code_image_init_file(&image, binary_file(binary->elf)))
        hook_plan_init(plan, rules, &image, basename(binary->path));
    return plan;
}

const struct hook_plan *planner_plan(struct planner *planner, struct rule_set *rule_set, uint32_t binary_id)
{
    AUTO_LOCK(&planner->lock);
    struct hook_plan **plan = VECTOR_AT(&rule_set->plans, binary_id);

    if (!*plan)
        *plan = make_plan(&rule_set->rules, stack_table_binary(planner->stack_table, binary_id));
    return *plan;
}
