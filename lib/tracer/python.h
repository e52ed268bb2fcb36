/* The events that the Python reader needs to hear of, and the questions that it answers for the rest of the tracer.
 * python/ implements this, and portable/python.c stands in for it in a build that cannot read Python. */
#pragma once

#include <stdatomic.h>

#include "tracer/call.h"
#include "tracer/system/system.h"

/* A module that exports this function is an interpreter. */
#define PYTHON_EVALUATOR "_PyEval_EvalFrameDefault"

struct module;
/* Looks for an interpreter in a module that has just been loaded. Hold the lock. */
void python_notice(const struct module *module);
/* Installs our hooks in the interpreter, once it is known to have started. It takes the lock. */
void python_started(void);
/* Installs them again after a shutdown and a new start, which may have reset the allocators. It takes the lock. */
void python_restarted(void);
/* Forgets an interpreter that is in `range`. If it is `still_there`, our hooks in it are removed. Hold the lock. */
void python_forget(struct range range, bool still_there);
/* Returns the heap of sampled objects if the mapping is one of the interpreter's arenas, and otherwise 0. */
uint8_t python_pool_of_mapping(uintptr_t caller, size_t size, int flags);
/* An interpreter that shuts down unmaps the frames of running threads, so this waits until none is being read. */
void python_before_unmapping(void);

/* An interpreter has been seen at work, and has not been seen to shut down. */
extern HIDDEN _Atomic bool python_is_running;
bool python_is_collecting_slowly(const struct call *call);

/* Whether the calling thread is inside Python's cycle collector. Keeps errno. */
ALWAYS_INLINE bool python_is_collecting(const struct call *call)
{
    return atomic_load_explicit(&python_is_running, memory_order_acquire) && python_is_collecting_slowly(call);
}
