/* Reading dicts, and the attributes of instances.
 *
 * A dict points to a table of keys, whose entries also have the values. The instances of a class share one table
 * instead, and each has an array of values in the same order. That array can exist with no dict at all. */
#pragma once

#include "snapshot/python/dict_keys.h"
#include "snapshot/python/objects.h"

/* Visits the entries of a dict, or of an instance of a subclass. It does nothing for any other address. */
void python_dict_visit(struct python_heap *python, uint64_t dict, python_entry_visitor *visit, void *context);
/* Returns the value whose key is a short ASCII name, or 0. This reads the keys one by one. */
uint64_t python_dict_get(struct python_heap *python, uint64_t dict, const char *name);
/* Whether it is the interpreter's table of interned strings, whose references are not counted. */
bool python_dict_is_interned_table(const struct python_object *dict);

/* Returns an object's __dict__, or 0 if it has none or nothing has asked for it yet. */
uint64_t python_instance_dict(struct python_heap *python, uint64_t address);
/* Visits the attributes that vars() would give, whether or not they are in a dict. Slots are its type's members. */
void python_attributes_visit(struct python_heap *python, uint64_t address, python_entry_visitor *visit, void *context);

/* The rest is for the readers of references and parts. */

/* Where an object has its attributes. At most one of `dict` and `values` is set. */
struct python_attributes {
    uint64_t dict;
    uint64_t values;
    uint64_t count;
    bool is_inline; /* the values are in the object's own block */
};

struct python_attributes python_attributes_find(const struct python_object *object);
/* The address of the first value of a dict that shares its keys, or 0 if its table has the values. */
uint64_t python_dict_values(const struct python_object *dict);
