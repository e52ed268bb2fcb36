/* The CPython interpreter in a snapshot's source: its pools, its objects and their types. */
#pragma once

#include "python/layout.h"
#include "snapshot/heap_map.h"
#include "snapshot/python/type_description.h"
#include "snapshot/source/memory_source.h"

/* All zeros is a process with no Python that can be read. */
struct python_heap {
    struct memory_source *source;
    struct heap_map *map;
    const struct python_layout *layout; /* NULL if the process has no interpreter, or one of an unknown version */
    unsigned minor;                     /* 0 if it has no interpreter; 9 stands for any version before 3.10 */
    uint32_t module;                    /* the source's module that has the interpreter */
    uint64_t runtime;                   /* the address of _PyRuntime */
    bool is_finalizing;

    /* Private to this folder. */
    VECTOR(struct python_type *) types;
    struct map type_numbers;                  /* from an address to one more than an index in `types` */
    VECTOR(struct python_type *) block_types; /* by the index of a type in the map; NULL for those of other kinds */
    uint64_t *non_types;                      /* some recent addresses that turned out to be no types */
    uint64_t longest_array;                   /* in words; this and the next bound the work on a corrupt heap */
    uint64_t array_words_left;
    unsigned refreshes; /* how often the regions were read again for a table that had moved */
};

void python_heap_init(struct python_heap *python, struct memory_source *source, struct heap_map *map);
void python_heap_deinit(struct python_heap *python);

/* Whether there is an interpreter whose version or build is not known. Its objects are then plain blocks. */
static inline bool python_heap_is_unreadable(const struct python_heap *python)
{
    return python->minor && !python->layout;
}

/* Adds the used slots of pymalloc's pools, and claims its arenas. It is the first finder. */
void python_heap_find_pools(struct python_heap *python);
/* Once the map is finished: finds the objects among the blocks of any origin, and sets their types and flags, and those
 * of their parts, of their buffers and of the dead objects on free lists. */
void python_heap_identify(struct python_heap *python);
