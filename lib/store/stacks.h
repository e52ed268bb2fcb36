/* All the stacks of a recording, with their names, in memory.
 *
 * Each array is indexed by id, and its item 0 stands for none. Every id in the tree is checked when it is loaded. */
#pragma once

#include "base/bytes.h"
#include "store/recording.h"

/* The marker between a worker thread's own frames and the lines of Python that were calling its library. */
#define MARKER_OTHER_THREAD "[inferred: called from another thread]"

struct address {
    uint32_t binary_id; /* 0 for a marker, a line of Python, or for code outside any module */
    uint32_t first_symbol;
    uint32_t symbol_count; /* at least 1: an address with no names has one symbol that is all zeros */
    bool python;
    uint64_t offset;
};

struct stack_tree {
    VECTOR(struct stack_node) nodes;
    VECTOR(struct address) addresses;
    VECTOR(struct symbol_row) symbols; /* those of one address are adjacent, innermost first */
    bool has_python;
    const struct binary_row *binaries; /* the recording's, by id less one */
    VECTOR(char *) strings;            /* two ids may hold the same text */
};

/* Appends the joined columns of some nodes, whose ids start at `first_id`, as the table `stack_pages` holds them. */
void stack_blob_join(struct buffer *blob, uint32_t first_id, const struct stack_node *nodes, size_t count);

/* `tree` starts as all zeros, and needs stack_tree_deinit even after a failure. `recording` must outlive it. */
bool stack_tree_load(struct stack_tree *tree, struct recording *recording, struct error *error);
void stack_tree_deinit(struct stack_tree *tree);

/* One source frame. Unknown texts are NULL, and an unknown line is 0. */
struct frame {
    const char *module;
    const char *module_path;
    uint64_t offset;
    const char *function;
    const char *file;
    uint32_t line;
    bool inlined;
    bool python;
};

/* A place in a stack. Start at {stack_id, 0}, the innermost frame. */
struct frame_position {
    uint32_t node;
    uint32_t level;
};

/* These two do not check their node, which must be in the tree. */
static inline const struct address *stack_tree_address(const struct stack_tree *tree, uint32_t node)
{
    return &tree->addresses.items[tree->nodes.items[node].address_id];
}

static inline const struct symbol_row *stack_tree_symbol(const struct stack_tree *tree, struct frame_position position)
{
    return &tree->symbols.items[stack_tree_address(tree, position.node)->first_symbol + position.level];
}

/* Reads the frame at `position` and moves outwards. Returns false past the outermost frame. */
bool stack_tree_next_frame(const struct stack_tree *tree, struct frame_position *position, struct frame *frame);
