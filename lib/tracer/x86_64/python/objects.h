/* The heap `python`: what the interpreter's allocators for objects and small buffers hand out. Their functions are
 * inlined into their callers, which only an allocator set through the interpreter's own API gets past.
 * Both are called with the lock held. */
#pragma once

#include <link.h>
#include <stdbool.h>

void python_objects_hook(const struct link_map *interpreter);
void python_objects_unhook(bool still_there);
