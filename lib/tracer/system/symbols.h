/* Looks up what a loaded module exports. The tracer cannot use dlsym, which takes the loader's lock, may allocate,
 * changes what dlerror says, can be interposed, and before glibc 2.36 gives the oldest version for RTLD_NEXT. */
#pragma once

#include "tracer/system/system.h"

/* The default version of `name`, or NULL. The module need not be relocated, and none of its code is run. */
void *symbols_find(const struct link_map *link_map, const char *name);
/* Like symbols_find, with the symbol's size. The range is empty if there is no such symbol. */
struct range symbols_find_range(const struct link_map *link_map, const char *name);
/* Like symbols_find, but runs the resolver of an indirect function (IFUNC), so the module must be relocated. */
void *symbols_find_function(const struct link_map *link_map, const char *name);
