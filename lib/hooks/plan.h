/* The entry patches of one module. A plan depends only on the module's file, so it serves every process. */
#pragma once

#include "elf/code_image.h"
#include "hooks/rules.h"

/* All zeros is empty. */
struct hook_plan {
    VECTOR(struct wire_patch) patches; /* their entries are the module's own addresses; some may be refused */
};

void hook_plan_init(struct hook_plan *plan, const struct hook_rules *rules, const struct code_image *image);
void hook_plan_deinit(struct hook_plan *plan);

/* The patches of a process, at run-time addresses. All zeros is empty. */
struct patch_list {
    struct wire_patch *items;
    size_t count;
    size_t capacity;
};

/* Adds the patches of a module that is loaded at `bias`. */
void hook_plan_place(const struct hook_plan *plan, uint64_t bias, struct patch_list *patches);

/* Completes "it was left alone because". */
const char *patch_refusal_text(enum wire_refusal refusal);
