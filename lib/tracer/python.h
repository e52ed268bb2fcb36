/* What the rest of the tracer has to tell the part that reads CPython. The first two are called with the lock held. */
#pragma once

#include <stdatomic.h>

#include "tracer/call.h"
#include "tracer/modules/module_headers.h"

/* What marks a module as an interpreter. */
#define PYTHON_EVALUATOR "_PyEval_EvalFrameDefault"

void python_notice(const struct module *module);
/* Lets go of the interpreter if it is in `range`. If it is `still_there`, all that we changed in it is put back. */
void python_forget(struct range range, bool still_there);
/* The heap of sampled objects if this mapping is an arena of theirs, and otherwise 0. */
uint8_t python_pool_of_mapping(uintptr_t caller, size_t size, int flags);
/* As it shuts down, the interpreter unmaps the frames of threads that are still running. */
void python_before_unmapping(void);

/* An interpreter has been seen at work, and has not been seen to shut down. */
extern HIDDEN _Atomic bool python_is_running;
bool python_is_collecting_slowly(const struct call *call);

/* Whether the calling thread is inside Python's cycle collector. Keeps errno. */
ALWAYS_INLINE bool python_is_collecting(const struct call *call)
{
    return atomic_load_explicit(&python_is_running, memory_order_acquire) && python_is_collecting_slowly(call);
}
