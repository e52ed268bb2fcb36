/* What one Python frame keeps: its variables, the values on its stack, and its function and code.
 *
 * In 3.10 every frame is an object. From 3.11 a frame lies in its thread's data stack, or inside a generator, or inside
 * the frame object that has outlived the call. */
#pragma once

#include "snapshot/python/python_heap.h"
#include "snapshot/reference.h"

enum python_slot_role {
    SLOT_VARIABLE,  /* a local, a cell or a free variable */
    SLOT_TEMPORARY, /* a value on the frame's stack, such as the iterator of a loop */
    SLOT_FUNCTION,
    SLOT_GLOBALS,
    SLOT_NAMES,  /* the mapping with the variables of a class body or of exec, or the dict that locals() made */
    SLOT_CALLER, /* the frame object of a caller, or a running frame's own */
    SLOT_OTHER,
};

struct python_slot {
    uint64_t object; /* its value */
    uint64_t code;   /* the code object of its frame */
    uint32_t index;  /* for a variable, its place among the frame's locals, cells and free variables */
    enum python_slot_role role;
    enum reference_kind kind;
};

typedef void python_slot_visitor(void *context, const struct python_slot *slot);

/* These two visit all that an object keeps but its type. A coroutine and an asynchronous generator count as generators.
 *
 * A frame object of a call that has not returned leads to that call's variables and on to its callers. That is how the
 * frames of a suspended greenlet are found: the greenlet has the frame object of its innermost call. */
void python_generator_visit_slots(struct python_heap *python, uint64_t generator, python_slot_visitor *visit,
                                  void *context);
void python_frame_object_visit_slots(struct python_heap *python, uint64_t object, python_slot_visitor *visit,
                                     void *context);

/* The same two, for a caller that needs only the references. */
void python_generator_visit(struct python_heap *python, uint64_t generator, reference_visitor *visit, void *context);
void python_frame_object_visit(struct python_heap *python, uint64_t object, reference_visitor *visit, void *context);

/* Visits a frame that a thread is running. Returns false, having visited nothing, if it is no frame of Python code. */
bool python_running_frame_visit_slots(struct python_heap *python, uint64_t frame, python_slot_visitor *visit,
                                      void *context);

/* Returns the code object of a frame, or 0 if it has none. */
uint64_t python_frame_code(struct python_heap *python, uint64_t frame);

/* These return the address of a string, or 0. The function's name is qualified from 3.11 on. */
uint64_t python_code_variable_name(struct python_heap *python, uint64_t code, uint32_t index);
uint64_t python_code_free_variable_name(struct python_heap *python, uint64_t code, uint32_t index);
uint64_t python_code_function_name(struct python_heap *python, uint64_t code);
/* How many of the first variables are positional parameters. */
uint32_t python_code_argument_count(struct python_heap *python, uint64_t code);
