/* The path of a source file, from the pieces that DWARF gives. */
#pragma once

/* Puts a relative `file` under the compilation's `directory`, which may be NULL. The caller frees the result. */
char *source_path_resolve(const char *directory, const char *file) __attribute__((returns_nonnull));
