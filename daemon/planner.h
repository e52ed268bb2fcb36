/* The entry patches of the catalog's binaries. Each is planned once, on the thread that first asks; any thread may. */
#pragma once

#include "daemon/catalog.h"
#include "hooks/plan.h"

struct planner;

struct planner *planner_create(struct catalog *catalog);
/* The plan lasts as long as the planner. */
const struct hook_plan *planner_plan(struct planner *planner, uint32_t binary_id);
