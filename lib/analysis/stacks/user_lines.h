/* Finds, for each stack, the line of Python that the user would call their own, and whether the stack is an import or
 * is inferred. attribution.h is the public interface. A stack's answer follows from its caller's, so all are worked out
 * in one pass over the tree. */
#pragma once

#include "analysis/stacks/wrappers.h"
#include "store/stacks.h"

struct stack_traits {
    uint8_t rank : 4; /* how surely the line is the user's; only user_lines.c reads it */
    bool is_import : 1;
    bool is_inferred : 1;
};

/* Both are indexed by stack. */
struct user_lines {
    uint32_t *python_nodes; /* 0 for a stack with no Python */
    struct stack_traits *traits;
};

/* `loaders` says of each binary, by id, whether it is the dynamic loader. */
struct user_lines user_lines_find(const struct stack_tree *stacks, const struct wrappers *wrappers,
                                  const bool *loaders);
void user_lines_deinit(struct user_lines *lines);
