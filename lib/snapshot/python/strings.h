/* Reading a Python str. Only names may be stored: the caller must know that the string is not the program's data. */
#pragma once

#include "snapshot/python/python_heap.h"

/* Writes the string in UTF-8, with a question mark for each control character and surrogate. Returns false, with an
 * empty text, if there is no str at the address. One that is too long for `size` is cut between two characters. */
bool python_string_read(struct python_heap *python, uint64_t string, char *text, size_t size);
/* Whether the object is a str that is interned, as the names of variables and attributes are. */
bool python_string_is_interned(struct python_heap *python, uint64_t string);
