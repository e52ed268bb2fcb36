/* Shortens and matches the names of functions and modules, in the forms in which people read and type them. */
#pragma once

#include <stdbool.h>

/* Copies a demangled name without its return type, template arguments, parameters and compiler tags:
 * "void ns::box<int>::put<char>(char&&) const [clone .cold]" gives "ns::box::put". The caller frees the copy. */
char *name_fold(const char *function);
/* Returns where the name proper begins, which is the start if there is no return type. */
const char *name_skip_return_type(const char *function);

/* Whether a name stands for a gap in a stack, as "[stack cut]" does. */
static inline bool name_is_marker(const char *function)
{
    return function && function[0] == '[';
}

/* A glob with a slash is matched against the whole path, and any other against the path's last part. */
bool path_matches(const char *glob, const char *path);
/* Like path_matches, but "libdnnl" and "libdnnl.so" also match "libdnnl.so.2". */
bool module_matches(const char *glob, const char *path);
