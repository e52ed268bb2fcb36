/* Where each version of CPython keeps what memtrack reads, as byte offsets. They hold for all releases of a minor
 * version.
 *
 * lib/python is all that memtrack knows of CPython's memory. The tracer uses it, so it allocates nothing and calls no
 * function of libc. */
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

    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_ITEM_SIZE = 40,
    PYTHON_TYPE_FLAGS = 168,
    PYTHON_TYPE_DOC = 176,
    PYTHON_TYPE_WEAK_LIST_OFFSET = 208,
    PYTHON_TYPE_MEMBERS = 240,
    PYTHON_TYPE_BASE = 256,
    PYTHON_TYPE_DICT = 264,
    PYTHON_TYPE_DICT_OFFSET = 288,
    PYTHON_TYPE_BASES = 336,
    PYTHON_TYPE_MRO = 344,
    PYTHON_TYPE_SUBCLASSES = 360,

    PYTHON_INTEGER_DIGITS = 24,
    PYTHON_LIST_ITEMS = 24,
    PYTHON_LIST_CAPACITY = 32,
    PYTHON_DICT_KEYS = 32,
    PYTHON_DICT_VALUES = 40,
    PYTHON_SET_MASK = 32,
    PYTHON_SET_TABLE = 40,
    PYTHON_SET_SMALL_TABLE = 64,
    PYTHON_BYTEARRAY_CAPACITY = 24,
    PYTHON_BYTEARRAY_DATA = 32,
    PYTHON_HAMT_NODE_ITEMS = 32,
};

/* The fields of a heap type that follow its name, from `heap_type_name`. */
enum { PYTHON_HEAP_SLOTS = 8, PYTHON_HEAP_QUALNAME = 16, PYTHON_HEAP_KEYS = 24, PYTHON_HEAP_MODULE = 32 };

/* The bits of a type's flags. The first three are clear in the versions that do not have them. */
enum {
    PYTHON_HAS_INLINE_VALUES = 1 << 2,
    PYTHON_HAS_MANAGED_WEAK_LIST = 1 << 3,
    PYTHON_HAS_MANAGED_DICT = 1 << 4,
    PYTHON_IS_HEAP_TYPE = 1 << 9,
    PYTHON_IS_READY = 1 << 12,
    PYTHON_HAS_GC = 1 << 14,
};
#define PYTHON_IS_METATYPE (1U << 31)

/* Where an instance of a class has the values of its attributes, until something asks for its __dict__. */
enum python_values_place {
    PYTHON_VALUES_IN_DICT,
    PYTHON_VALUES_BEFORE_DICT, /* a pointer to them comes before the pointer to the dict */
    PYTHON_VALUES_OR_DICT,     /* one word points to either, and is one too low if it points to them */
    PYTHON_VALUES_INLINE,      /* they follow the instance, and a word with their number comes first */
};

/* These are the same in every build. */
enum {
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_FRAME_SIZE = 104, /* this and the next cover every field that is read, in any version */
    PYTHON_C_FRAME_SIZE = 24,
    PYTHON_INSTRUCTION_SIZE = 2,
    PYTHON_COPIES_DATA = 8,    /* the array of a code object's copies begins with their count */
    PYTHON_REFERENCE_TAGS = 3, /* the bits of a frame's pointer to its code that are no part of the address */
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_OWNED_BY_C = 3, /* a frame with this owner or a higher one runs no Python code */
};

/* The bits of a string's state. Its kind is the number of bytes in a character. */
enum { PYTHON_KIND_SHIFT = 2, PYTHON_KIND_MASK = 7, PYTHON_IS_COMPACT = 1 << 5, PYTHON_IS_ASCII = 1 << 6 };

/* The start of _Py_DebugOffsets, the table of offsets with which _PyRuntime begins from 3.13. */
struct python_debug_offsets {
    char cookie[sizeof(uint64_t)];
    uint64_t version;
    uint64_t free_threaded;
    uint64_t runtime_size;
    uint64_t finalizing;
    uint64_t first_interpreter; /* the pointer to the main interpreter is the word after this one */
    uint64_t interpreter_size;
};

/* Part of the GIL. `switches` goes up whenever `holder` changes, and neither changes when the GIL is released. */
struct python_gil {
    _Atomic uintptr_t holder;
    int locked;
    _Atomic uint64_t switches;
};

/* A field that a version lacks is 0. */
struct python_layout {
    uint8_t minor;
    uint8_t runtime_finalizing; /* from 3.13, python_debug_offsets gives this and the next */
    uint8_t runtime_main_interpreter;
    uint8_t has_state_in_tls; /* a thread's state is in a thread-local variable, not under a pthread key */
    uint8_t is_free_threaded;
    uint8_t header_extra;

    /* The flag that is set during a collection, and the python_gil, which is in the runtime or in an interpreter. */
    uint16_t interpreter_collecting;
    uint16_t runtime_gil_holder;
    uint16_t interpreter_gil_holder;
    /* From 3.13, these entries of _Py_DebugOffsets give those offsets. The flag's is the sum of the first two. */
    uint16_t table_collector;
    uint16_t table_collecting;
    uint16_t table_gil_holder;

    uint8_t thread_id;
    uint8_t thread_frame;
    /* Each call of the evaluator has something on the C stack: a CFrame until 3.11, and later a frame owned by C. */
    uint8_t thread_c_frame;
    uint8_t c_frame_frame;
    uint8_t c_frame_previous;

    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_position; /* the current instruction: an index in 3.10, and later a pointer */
    uint8_t frame_is_entry;
    uint8_t frame_owner;
    uint8_t frame_copy; /* the index of the copy of the instructions that the frame's position points into */

    uint8_t code_size; /* from 3.11, the instructions follow the code object */
    uint8_t code_file;
    uint8_t code_name;
    uint8_t code_lines;
    uint8_t code_first_line;
    uint8_t code_first_traceable;
    uint8_t code_executors; /* the parts of the code that the JIT has compiled */
    uint8_t code_copies;    /* each thread specialises its own copy of the instructions; the first is the original */

    uint8_t ascii_data; /* where the characters begin in an ASCII string, and in any other compact string */
    uint8_t compact_data;
    uint8_t string_flags_shift; /* how many bits further up a string's state has its kind and flags */

    uint8_t tuple_items;
    uint8_t values_place; /* enum python_values_place */
    uint8_t managed_dict; /* how far before an instance the pointer to its dict is */
    uint16_t heap_type_name;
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
