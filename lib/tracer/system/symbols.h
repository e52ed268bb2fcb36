/* Looking up what a loaded module exports. dlsym will not do: it takes the loader's lock, may allocate, changes what
 * dlerror says, can be interposed, and before glibc 2.36 gives the oldest version of a function for RTLD_NEXT. */
#pragma once

#include <link.h>

#include "tracer/system/system.h"

/* The default version of `name`, or NULL. The module need not be relocated, and none of its code is run. */
void *symbols_find(const struct link_map *link_map, const char *name);
/* The same with its size, which is 0 if there is none. */
struct range symbols_find_range(const struct link_map *link_map, const char *name);
/* The same for a relocated module, which is asked to choose where it has several builds of the function. */
void *symbols_find_function(const struct link_map *link_map, const char *name);
