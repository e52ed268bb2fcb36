/* Where each version of CPython keeps what we read, as byte offsets. They hold for every release of a minor version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The fields of objects that have not moved since 3.10. A free-threaded build has them `header_extra` bytes later. */
enum python_field {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_SIZE = 16,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_TYPE_DEALLOCATOR = 48,
};

/* What is the same in every build. */
enum {
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_FRAME_SIZE = 104, /* covers all that is read of any version's */
    PYTHON_COPIES_DATA = 8,  /* the array of a code's copies begins with their count */
    PYTHON_REFERENCE_TAGS = 3,
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_OWNED_BY_C = 3, /* and above */
};

/* A field that a version lacks is 0. */
struct python_layout {
    uint8_t minor;
    /* From 3.13, _PyRuntime begins with a table that gives these two. */
    uint8_t runtime_finalizing;
    uint8_t runtime_main_interpreter;
    uint8_t has_state_in_tls; /* rather than under a pthread key */
    uint8_t is_free_threaded;
    uint8_t header_extra;

    /* The flag that is set during a collection, and the thread that last held the GIL. */
    uint16_t interpreter_collecting;
    uint16_t runtime_gil_holder;
    uint16_t interpreter_gil_holder;
    /* From 3.13, these entries of the table give the offsets in an interpreter. The flag's is the sum of two. */
    uint16_t table_collector;
    uint16_t table_collecting;
    uint16_t table_gil_holder;

    uint8_t thread_id;
    uint8_t thread_frame;
    /* Each call of the evaluator has something on the C stack: a C frame until 3.11, and then a frame owned by C. */
    uint8_t thread_c_frame;
    uint8_t c_frame_frame;
    uint8_t c_frame_previous;

    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_position; /* an index in 3.10, and then a pointer */
    uint8_t frame_is_entry;
    uint8_t frame_owner;
    uint8_t frame_copy; /* the index of the copy of the instructions that its position points into */

    uint8_t code_size; /* the instructions follow, from 3.11 */
    uint8_t code_file;
    uint8_t code_name;
    uint8_t code_lines;
    uint8_t code_first_line;
    uint8_t code_first_traceable;
    uint8_t code_executors; /* what the JIT has compiled of it */
    uint8_t code_copies;    /* of its instructions: each thread specialises its own, and the first is the code's */

    uint8_t ascii_data;
    uint8_t compact_data;
    uint8_t string_flags_shift; /* how many bits further up its state has the kind and the flags */
};

/* Returns NULL for a version that is not known. */
const struct python_layout *python_layout_find(unsigned minor, bool is_free_threaded);

static inline uintptr_t python_word(uintptr_t base, uintptr_t offset)
{
    return *(const uintptr_t *)(base + offset);
}

static inline int32_t python_int(uintptr_t base, uintptr_t offset)
{
    return *(const int32_t *)(base + offset);
}

static inline uint8_t python_byte(uintptr_t base, uintptr_t offset)
{
    return *(const uint8_t *)(base + offset);
}
