/* Maps a shared library for the tracer alone, without the program's loader knowing of it.
 *
 * dlopen would allocate from the program, could not be used before libc has started, and would put the library and
 * its dependencies under names that the program's own plugins may need for other versions. This handles only what
 * libunwind needs: no constructors, no TLS and no dependencies. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct private_library {
    char *base;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
};

/* Gives the address for a symbol that the library imports. */
typedef void *import_resolver(const char *name, bool weak);

/* Sets errno on failure. */
bool private_library_load(struct private_library *library, int descriptor, import_resolver *resolve);
/* Returns NULL if the library does not define `name`. */
void *private_library_find(const struct private_library *library, const char *name);
