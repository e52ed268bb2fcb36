/* Stacks as reports show them, in a tree of source frames. Each ends at its owner, so what a reader calls a function's
 * own share is what memtrack's reports give for it. Where there are lines of Python, they stand for the interpreter. */
#pragma once

#include "analysis/analysis.h"

/* The places that are no frame. */
enum { PLACE_NO_STACK = 1, PLACE_LEFT_OUT };

struct call {
    uint32_t parent; /* the caller; 0 at the outermost frame */
    uint32_t place;
    uint32_t first_callee; /* for calls.c alone */
};

/* Start with the first two fields, and zeros. Ids start at 1. */
struct call_tree {
    struct analysis *analysis;
    bool by_name; /* a place is a native function or a line of Python, rather than a frame at one address */
    VECTOR(struct call) calls;
    VECTOR(struct frame_position) places; /* where each was first met */

    /* For calls.c alone. */
    struct map place_by_frame;
    struct map place_by_name;
    struct interner names;
    struct map call_by_key;
    uint32_t *call_by_node[2]; /* with the interpreter's frames, and without; the id plus one */
    VECTOR(uint32_t) path;
};

/* Both return the innermost call. */
uint32_t call_tree_add_stack(struct call_tree *tree, uint32_t stack_id);
/* Only the line that `--by python` shows, PLACE_LEFT_OUT, and the owner. */
uint32_t call_tree_add_shortened(struct call_tree *tree, uint32_t stack_id);
void call_tree_deinit(struct call_tree *tree);

struct frame call_tree_frame(const struct call_tree *tree, uint32_t place);
/* The caller frees it. */
char *call_tree_name(const struct call_tree *tree, uint32_t place);

struct place_list {
    uint32_t *items;
    size_t count;
    size_t capacity;
};

/* Replaces the list by the places of a call and of its callers, innermost first. */
void call_tree_list(const struct call_tree *tree, uint32_t call, struct place_list *list);

static inline void place_list_deinit(struct place_list *list)
{
    VECTOR_FREE(list);
}
