/* What a node is used for, which depends on the nodes before it on its path. Above all, this tells the dicts whose keys
 * are names from those whose keys are the program's data. */
#pragma once

#include "snapshot/holders/paths.h"
#include "snapshot/python/types.h"

enum dict_use {
    DICT_OF_DATA,       /* an ordinary dict, or no dict at all */
    DICT_OF_VARIABLES,  /* of a module, of a class, or of one thread in a threading.local */
    DICT_OF_ATTRIBUTES, /* an instance's __dict__ */
    DICT_OF_GLOBALS,    /* a function's __globals__, whose module is gone */
    DICT_OF_CHILDREN,   /* the _modules, _parameters or _buffers of a torch.nn.Module */
    DICT_OF_DEFAULTS,   /* a function's __kwdefaults__ */
    DICT_OF_THREADS,    /* a threading.local's, with a dict for each thread */
    DICT_OF_RESULTS,    /* an lru_cache's */
};

enum dict_use path_dict_use(struct paths *paths, uint32_t node);
/* Whether the node before this one is a function, and has it in a field of enum python_function_field. */
bool path_is_function_field(struct paths *paths, uint32_t node, unsigned field);
/* Whether the node is the state of the interpreter or of a thread, or a nameless global in the interpreter's module. */
bool path_is_in_interpreter(const struct paths *paths, uint32_t node);
/* Whether the node is the interpreter's list of the functions that were given to atexit.register. */
bool path_is_atexit_list(struct paths *paths, uint32_t node);
/* Whether the node is a part of the tree in which a contextvars.Context has its variables. */
bool path_is_in_context_tree(const struct paths *paths, uint32_t node);
/* The class that the node is, which may be a static one in a module's data; or NULL. */
const struct python_type *path_class(struct paths *paths, uint32_t node);

static inline const struct heap_block *path_block(const struct paths *paths, uint32_t node)
{
    return &paths->python->map->blocks.items[node];
}

static inline uint64_t path_object(const struct paths *paths, uint32_t node)
{
    return heap_block_object(path_block(paths, node));
}

/* Returns NULL unless the node is a Python object. */
static inline const struct python_type *path_type(const struct paths *paths, uint32_t node)
{
    const struct heap_block *block = path_block(paths, node);

    return block->is_object ? python_type_of_block(paths->python, block) : NULL;
}

static inline bool path_is_kind(const struct paths *paths, uint32_t node, enum python_kind kind)
{
    const struct python_type *type = path_type(paths, node);

    return type && type->kind == kind;
}

/* Reads a field of the object, whose offset is given as a build with a GIL has it. */
uint64_t path_read_field(struct paths *paths, uint32_t node, unsigned field);
/* Whether the node is an instance of a class or of a subclass of it. */
bool path_is_instance(const struct paths *paths, uint32_t node, const char *module, const char *name);
/* The type may be NULL. */
bool path_is_torch_module(const struct python_type *type);
