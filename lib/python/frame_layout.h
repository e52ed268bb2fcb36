/* Where each version of CPython keeps its threads, and the variables of its frames, as byte offsets. It adds to
 * layout.h what only a snapshot reads. A free-threaded build has the fields of objects `header_extra` bytes later. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These are the same in every version that has them. */
enum {
    PYTHON_THREAD_NEXT = 8,
    PYTHON_TABLE_INTERPRETER_NEXT = 64, /* from 3.13, these two entries of _Py_DebugOffsets give those offsets */
    PYTHON_TABLE_INTERPRETER_THREADS = 72,
    PYTHON_FRAME_STACK_TOP = 64, /* from 3.11: a count of slots, which is -1 while it runs; from 3.14 a pointer */
    PYTHON_FRAME_OBJECT_FRAME = 24,
    PYTHON_CODE_VARIABLE_NAMES = 96,
    PYTHON_CODE_QUALIFIED_NAME = 128,
    PYTHON_TAG_UNCOUNTED = 1, /* from 3.14, this tag marks a borrowed pointer in a slot, and any other a number */
};

enum python_function_field {
    PYTHON_FUNCTION_GLOBALS = 16,
    PYTHON_FUNCTION_CODE = 48,
    PYTHON_FUNCTION_DEFAULTS = 56,
    PYTHON_FUNCTION_KEYWORD_DEFAULTS = 64,
    PYTHON_FUNCTION_CLOSURE = 72,
};

/* In 3.10 a frame is an object, and a code object has three tuples of names: of locals, free variables and cells. */
enum {
    PYTHON_3_10_FRAME_BUILTINS = 40,
    PYTHON_3_10_FRAME_STACK = 64,
    PYTHON_3_10_FRAME_STACK_DEPTH = 80,
    PYTHON_3_10_CODE_LOCAL_NAMES = 72,
    PYTHON_3_10_CODE_FREE_NAMES = 80,
    PYTHON_3_10_CODE_CELL_NAMES = 88,
};

/* From 3.11 a thread's frames lie in a list of chunks, each a mapping of its own. This is the start of one. */
struct python_stack_chunk {
    uint64_t previous;
    uint64_t size; /* in bytes: a power of two */
    uint64_t top;  /* in words; it is brought up to date only when the next chunk is begun */
};

enum { PYTHON_SMALLEST_STACK_CHUNK = 1 << 14 };

/* A field that a version lacks is 0. */
struct python_frame_layout {
    uint8_t minor;
    uint8_t interpreter_threads; /* until 3.12, where an interpreter begins with the pointer to the next */
    uint16_t thread_size;

    uint8_t frame_function;
    uint8_t frame_globals;
    uint8_t frame_names;
    uint8_t frame_object;
    uint16_t frame_slots;
    bool has_tagged_slots;

    uint8_t frame_object_back;
    uint8_t frame_object_trace;
    uint8_t frame_object_extras; /* more references, which lie from here up to the object's own frame */
    uint8_t frame_object_data;

    /* A generator begins with references, of which one is weak, and another is a borrowed link between exceptions. */
    uint8_t generator_weak_list;
    uint8_t generator_exception_link;
    uint8_t generator_origin; /* a coroutine's origin or a generator's finalizer; the last of the references */
    uint8_t generator_state;
    uint8_t generator_frame;
    int8_t state_running;
    int8_t state_cleared;

    uint8_t code_arguments; /* this and the next three are 32-bit counts */
    uint8_t code_stack_size;
    uint8_t code_variables;
    uint8_t code_free_variables;
};

/* Returns NULL for a version that is not known. */
const struct python_frame_layout *python_frame_layout_find(unsigned minor);
