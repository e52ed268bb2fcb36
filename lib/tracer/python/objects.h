/* The heap `python`: what the interpreter's allocators for objects and small buffers hand out. Their functions are
 * inlined into their callers, which only an allocator set through the interpreter's own API gets past.
 *
 * By default it holds a sample of the blocks that lie in the interpreter's own arenas, and a request that pymalloc
 * hands on stays an ordinary block of malloc. Under --python-objects it holds every block.
 * These are called with the lock held, except where it says otherwise. */
#pragma once

#include <stdbool.h>

#include "tracer/modules/module_headers.h"

/* The interpreter may not have been relocated yet. */
void python_objects_notice(const struct module *interpreter);
/* It has started. Does nothing unless the session wants objects. */
void python_objects_hook(void);
/* For an interpreter that has been started again, which may have reset its allocators. This one takes the lock. */
void python_objects_hook_again(void);
void python_objects_unhook(bool still_there);
