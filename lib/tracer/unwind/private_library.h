/* Maps a shared library for the tracer alone, without the program's loader knowing of it.
 *
 * dlopen would allocate from the program, could not be used before libc has started, and would put the library and
 * its dependencies under names that the program's own plugins may need for other versions. This handles only what
 * libunwind needs: no constructors, no TLS and no dependencies. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Gives the address for a symbol that the library imports. */
typedef void *import_resolver(const char *name, bool weak);

/* Fills in as much of `library` as symbols_find needs. Sets errno on failure. */
bool private_library_load(struct link_map *library, int descriptor, import_resolver *resolve);
