/* The heap `python`: what the interpreter's allocators for objects and small buffers hand out. Their functions are
 * inlined into their callers, which only an allocator set through the interpreter's own API gets past.
 *
 * By default it holds a sample of the blocks that lie in the interpreter's own arenas, and a request that pymalloc
 * hands on stays an ordinary block of malloc. Under --python-objects it holds every block.
 * All of these are called with the lock held. */
#pragma once

#include <stdbool.h>

#include "tracer/module.h"

/* The interpreter may not have been relocated yet. */
void python_objects_notice(const struct module *interpreter);
/* It has started. Does nothing unless the session wants objects. */
void python_objects_hook(void);
void python_objects_unhook(bool still_there);
