/* The CPython interpreter of this process. Its memory is read without the GIL and without calling into it. That is
 * sound because a thread reads only its own frames, which stand still while the thread is in a hook. */
#pragma once

#include <stdatomic.h>

#include "python/layout.h"
#include "tracer/modules/module_headers.h"

enum { PYTHON_EPOCH_BITS = 12 };

struct python_interpreter {
    _Atomic bool found; /* the other fields are valid */
    struct python_layout layout;
    const struct link_map *link_map;
    uintptr_t code_type;
    uintptr_t runtime;
    bool is_permanent; /* the runtime and the main interpreter are never unmapped, so any thread may read them */
    const _Atomic uintptr_t *finalizing; /* the state of the thread that is shutting the interpreter down, or 0 */
    const _Atomic uintptr_t *main;       /* the main interpreter, or 0 before it has started */
    size_t collecting; /* the offset of the collector's flag in an interpreter, or 0 if it is not known */
    size_t gil_holder; /* the offset of the python_gil, in the runtime or in an interpreter as the layout says */
    size_t tls_id;
    size_t tls_size;
    /* A code object may be freed and another made at its address, which makes what is cached about the address wrong.
     * So each free adds one to the total, and to the epoch that the address hashes to. */
    _Atomic uint32_t codes_freed;
    _Atomic uint32_t code_epochs[1 << PYTHON_EPOCH_BITS];
};

extern HIDDEN struct python_interpreter python;

static inline uintptr_t python_offset(enum python_field field)
{
    return (uintptr_t)field + python.layout.header_extra;
}

ALWAYS_INLINE size_t python_hash(uintptr_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline _Atomic uint32_t *python_code_epoch(uintptr_t code)
{
    return &python.code_epochs[python_hash(code, PYTHON_EPOCH_BITS)];
}

/* Fills in `python` from the module, all but `found`. Returns NULL, or else why the interpreter cannot be read. */
const char *python_describe(const struct module *module);
