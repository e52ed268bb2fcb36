/* The heap `python`: what the interpreter's allocators for objects and small buffers hand out. Those are inlined into
 * their callers, so the only way to see their calls is to set an allocator through the interpreter's own API.
 *
 * By default the heap holds a sample of the blocks in the interpreter's own arenas, and a request that pymalloc passes
 * on stays an ordinary block of malloc. Under --python-objects it holds every block. Hold the lock for these calls. */
#pragma once

#include "tracer/modules/module_headers.h"

/* Looks up the allocator's API. The interpreter may not have been relocated yet, so nothing in it is called. */
void python_objects_notice(const struct module *interpreter);
/* Hooks the allocators of an interpreter that has started, if the session wants objects. */
void python_objects_hook(void);
/* Hooks that another tool has since put itself in front of cannot be removed. They stay, and only forward. */
void python_objects_unhook(bool still_there);
