/* The CPython interpreter of this process. Its memory is read without its lock and without calling it, which is sound
 * because a thread only reads its own frames, and those stand still while it is in a hook. */
#pragma once

#include <stdatomic.h>

#include "python/layout.h"
#include "tracer/modules/module_headers.h"

enum { PYTHON_CODE_EPOCHS = 4096 };

struct python_interpreter {
    _Atomic bool found; /* the rest is set */
    struct python_layout layout;
    const struct link_map *link_map;
    uintptr_t code_type;
    uintptr_t runtime;
    bool is_permanent; /* the runtime and the main interpreter lie in the program's own data, so any thread may read
                          them */
    const _Atomic uintptr_t *finalizing;
    const _Atomic uintptr_t *main;
    size_t collecting; /* the offset of the collector's flag in an interpreter, or 0 if it is not known */
    size_t gil_holder; /* that of the GIL's latest holder, in the runtime or an interpreter as the layout says */
    size_t tls_id;
    size_t tls_size;
    /* A code object may be freed and another made at its address. Each free counts in both of these. */
    _Atomic uint32_t codes_freed;
    _Atomic uint32_t code_epochs[PYTHON_CODE_EPOCHS];
};

extern HIDDEN struct python_interpreter python;

static inline uintptr_t python_offset(enum python_field field)
{
    return (uintptr_t)field + python.layout.header_extra;
}

static inline _Atomic uint32_t *python_code_epoch(uintptr_t code)
{
    return &python.code_epochs[(code * 0x9e3779b97f4a7c15 >> 32) % PYTHON_CODE_EPOCHS];
}

/* Once it is known to have been relocated and started: begins to watch it. Takes the lock. */
void python_hook(void);
