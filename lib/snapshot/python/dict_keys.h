/* The table of keys of a dict, or the one that the instances of a class share. */
#pragma once

#include "snapshot/python/python_heap.h"

struct python_keys {
    uint64_t size; /* of the whole table, in bytes */
    uint64_t entries;
    uint64_t count;       /* deleted entries too */
    unsigned entry_words; /* an entry ends with a key and a value */
};

/* Returns false if the words are no table of keys. */
bool python_keys_read(struct python_heap *python, uint64_t address, struct python_keys *keys);

/* Returns false to end the walk. */
typedef bool python_entry_visitor(void *context, uint64_t key, uint64_t value);

/* For these two, `values` is the address of an array with a value for each key, or 0 if the table has the values. */
void python_keys_visit(struct python_heap *python, uint64_t table, uint64_t values, python_entry_visitor *visit,
                       void *context);
/* Returns the value whose key is a short ASCII name, or 0. */
uint64_t python_keys_get(struct python_heap *python, uint64_t table, uint64_t values, const char *name);
