/* pybind11 has a global hash table from the address of each wrapped C++ object to its Python object. Neither pointer
 * keeps anything, but the first would make the table seem to share every such C++ object with its true holder. */
#pragma once

#include "snapshot/python/python_heap.h"

/* Marks the table's nodes as data, so that their pointers are doubtful. The objects must have been identified. */
void pybind_registry_weaken(struct python_heap *python);
