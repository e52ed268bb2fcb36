/* The places at which a path may start, other than native globals: Python's modules, the variables of running frames,
 * the interpreter's own state, and the stacks of threads. */
#pragma once

#include "snapshot/graph/object_graph.h"
#include "snapshot/python/frames.h"

/* Whose code a module or a frame has. */
enum code_owner {
    CODE_OF_USER,
    CODE_OF_LIBRARY,
    CODE_OF_INTERPRETER, /* sys and builtins */
};

/* A module in sys.modules, or the globals of running code that are no such module's, as under runpy or cProfile. */
struct path_module {
    uint32_t node; /* 0 if it is only a dict */
    uint32_t dict_node;
    uint64_t dict;
    enum code_owner owner;
};

/* All zeros is empty. Each map leads from a node to one more than an index. */
struct path_starts {
    /* In the order in which their imports ended, so a module comes before one that imported a name from it. */
    VECTOR(struct path_module) modules;
    struct map module_numbers; /* for a module and for its dict */
    struct map local_numbers;  /* in the frames' locals: the slot that names the node best */
    struct map thread_numbers; /* in the graph's thread roots */
    struct map module_tables;  /* a set: sys.modules */
    VECTOR(uint32_t) states;   /* the nodes of the states of threads and interpreters, and of _PyRuntime */
    struct map state_numbers;
    /* Indexes in the frames' locals, best first: variables before other slots, the user's before a library's, and a
     * caller's before those of the function that it gave its values to. */
    VECTOR(uint32_t) ranked_locals;
};

void path_starts_init(struct path_starts *starts, struct python_heap *python, const struct python_frames *frames,
                      const struct object_graph *graph);
void path_starts_deinit(struct path_starts *starts);

/* Returns NULL unless the node is one of the modules or its dict. */
static inline const struct path_module *path_starts_module(const struct path_starts *starts, uint32_t node)
{
    uint32_t number = map_get(&starts->module_numbers, node);

    return number ? &starts->modules.items[number - 1] : NULL;
}

enum code_owner path_starts_owner_of(const struct path_starts *starts, const struct heap_map *map,
                                     const struct python_local *local);

/* The node of the live object at an address, or 0. */
static inline uint32_t path_node_of_object(const struct heap_map *map, uint64_t address)
{
    uint32_t node = heap_map_find(map, address);
    const struct heap_block *block = &map->blocks.items[node];

    return block->is_object && !block->is_free && heap_block_object(block) == address ? node : 0;
}
