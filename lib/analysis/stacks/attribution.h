/* Attributes each stack to code. Its owner is its innermost source frame that is not an allocator or a wrapper. Its
 * user's line is the innermost line that the user wrote, which is often further out.
 *
 * A recording has millions of stacks but few addresses and names, so each of those is judged once, when first met. */
#pragma once

#include "analysis/stacks/wrappers.h"
#include "store/stacks.h"

/* A frame that a stack is attributed to. Ids are only compared for equality. Code with no name has them by address. */
struct owner {
    struct frame_position position;
    uint32_t binary_id;
    uint32_t function_id;
    uint32_t site_id; /* one line of one function */
    uint32_t line_id; /* the same, but all functions on one line of Python share it, such as a comprehension's */
};

struct attribution;

/* The three arguments must outlive the result. */
struct attribution *attribution_create(const struct recording *recording, const struct stack_tree *stacks,
                                       const struct wrappers *wrappers);
void attribution_destroy(struct attribution *attribution);

/* If every frame is a wrapper, the owner is the innermost. `stack_id` must be in the table; 0 is the empty stack. */
struct owner attribution_find_owner(struct attribution *attribution, uint32_t stack_id);

/* Equal ids mean the same component. The name is NULL for code outside all modules, and is owned by `attribution`. */
uint32_t attribution_find_component(struct attribution *attribution, struct frame_position owner, const char **name);

/* The innermost Python frame in the user's own files, or else in the installed package that is the application, or else
 * in a library. Its node is 0 if there is none. */
struct owner attribution_find_python(struct attribution *attribution, uint32_t stack_id);
/* The user's line: the Python frame above if there is one, or else the innermost source line in the program's own code,
 * or else the owner. */
struct owner attribution_find_user_line(struct attribution *attribution, uint32_t stack_id);
/* Whether the stack is a worker thread's, and its line of Python is that of the thread calling the library. */
bool attribution_is_inferred(struct attribution *attribution, uint32_t stack_id);
/* Whether the stack is importing a module, loading a library or starting the interpreter, and the user's own Python is
 * not running inside that. */
bool attribution_is_import(struct attribution *attribution, uint32_t stack_id);

/* The nearest frame outside `position` that has a function's name and is not a wrapper. */
bool attribution_find_named_caller(struct attribution *attribution, struct frame_position position,
                                   struct frame *caller);
/* The frame of a dlopen's stack that asked for the module: the first past the loader and the wrappers. */
bool attribution_find_opener(struct attribution *attribution, uint32_t stack_id, struct frame_position *opener);
/* Whether a frame is in the dynamic loader. */
bool attribution_is_loader(struct attribution *attribution, struct frame_position position);
