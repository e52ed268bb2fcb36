/* Works out which words of a type's instances are references.
 *
 * A type adds words to those of its base. They are described by the table of built-in types if it has the type, and
 * otherwise by the type's own list of members, which for a class has its __slots__. Any others may be pointers. */
#pragma once

#include "snapshot/python/python_heap.h"

/* Sets the kind, the members and `known_size` of a type whose other fields are set. `c_name` is its tp_name. */
void python_members_find(struct python_heap *python, struct python_type *type, const char *c_name);
