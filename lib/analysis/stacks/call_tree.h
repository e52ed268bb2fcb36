/* Stacks as reports show them, merged into a tree of source frames, for the exports and the viewer. A location is a
 * frame, and a call is a location under one chain of callers. A callee's id is always higher than its caller's.
 *
 * Each stack ends at its owner, so another tool's "self" figure for a function equals memtrack's figure for it. In a
 * stack that has Python frames, the interpreter's native frames are left out. */
#pragma once

#include "analysis/analysis.h"

/* Two locations are placeholders, and not frames. */
enum { LOCATION_NO_STACK = 1, LOCATION_LEFT_OUT };

struct call {
    uint32_t parent; /* the caller; 0 at the outermost frame */
    uint32_t location;
    uint32_t first_callee; /* private to call_tree.c */
};

/* Start with the first two fields, and zeros. Ids start at 1. */
struct call_tree {
    struct analysis *analysis;
    bool by_name; /* a location is a native function or a line of Python, rather than a frame at one address */
    VECTOR(struct call) calls;
    VECTOR(struct frame_position) locations; /* where each was first met */

    /* Private to call_tree.c. */
    struct map location_by_frame;
    struct map location_by_name;
    struct interner names;
    struct map call_by_key;
    uint32_t *call_by_node[2]; /* by stack node: its call plus one. The second leaves the interpreter out */
    VECTOR(uint32_t) path;
};

/* Adds a stack, and returns its innermost call. */
uint32_t call_tree_add_stack(struct call_tree *tree, uint32_t stack_id);
/* Like call_tree_add_stack, but with only the line that `--by python` shows, LOCATION_LEFT_OUT, and the owner. */
uint32_t call_tree_add_shortened(struct call_tree *tree, uint32_t stack_id);
void call_tree_deinit(struct call_tree *tree);

struct frame call_tree_frame(const struct call_tree *tree, uint32_t location);
/* The location's label_frame, which the caller frees. */
char *call_tree_name(const struct call_tree *tree, uint32_t location);

typedef VECTOR(uint32_t) location_vector;

/* Replaces the list by the locations of a call and of its callers, innermost first. */
void call_tree_list(const struct call_tree *tree, uint32_t call, location_vector *list);

/* Walks the same frames of one stack without building a tree, from its owner outwards. */
struct stack_walk {
    struct analysis *analysis;
    struct frame_position position;
    bool hides_interpreter;
    bool has_begun; /* the first frame is never hidden */
};

struct stack_walk stack_walk_start(struct analysis *analysis, uint32_t stack_id);
/* Returns false past the outermost frame. */
bool stack_walk_next(struct stack_walk *walk, struct frame *frame);
/* A run of frames with no name in one module says little, so it is shown as one line. This skips the rest of the run
 * that `frame` begins, and returns how many frames it skipped. */
size_t stack_walk_skip_unnamed(struct stack_walk *walk, const struct frame *frame);
