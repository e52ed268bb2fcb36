/* Turns the linker's name for a function into the programmer's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { DEMANGLE_MAX_INPUT = 16 * 1024, DEMANGLE_MAX_OUTPUT = 64 * 1024 };

/* Whether the name has the prefix of a C++ or Rust symbol. */
bool symbol_is_mangled(const char *symbol);
/* The length without the version (@GLIBC_2.2.5) and without the suffixes of compiler clones (.isra.0.cold). */
size_t symbol_base_length(const char *symbol);

/* Demangles the base of a symbol, with parameters but no return type, so that a name starts with its namespace. A base
 * that cannot be demangled is returned as it is, and overlong output is cut and ends in "...". The caller frees the
 * result. This may use 5 MiB of stack. */
char *symbol_demangle(const char *symbol) __attribute__((returns_nonnull));
