/* A cache of which functions to patch in each binary, shared by all processes. A plan is made once for each set of
 * rules, on the first thread that asks for it. What these return lasts as long as the planner. */
#pragma once

#include "daemon/symbols/stack_table.h"
#include "hooks/plan.h"

struct planner;

/* The built-in rules and one user's hooks. */
struct rule_set {
    struct hook_rules rules;
    size_t built_in_count;            /* the user's rules come after these */
    VECTOR(struct hook_plan *) plans; /* by the binary's id; NULL until it is made */
};

struct planner *planner_create(struct stack_table *stack_table);
void planner_destroy(struct planner *planner);
/* Fails if the hooks are wrong. */
struct rule_set *planner_find_rule_set(struct planner *planner, const char *hooks, struct error *error);
const struct hook_plan *planner_plan(struct planner *planner, struct rule_set *rule_set, uint32_t binary_id);
