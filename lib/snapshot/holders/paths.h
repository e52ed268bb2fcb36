/* The way from a root to a block, as a programmer would write it. Only the paths that are asked for are put into words,
 * by reading the source again. A path has names of variables, attributes and types in it, and never the program's data.
 *
 *     paths_starts   lists the places at which a path may start
 *     paths_search   chooses each node's path
 *     paths_roles    tells what a node is used for
 *     paths_notebook changes those of the results of IPython's cells
 *     paths_code     finds the strings that the program's code has in it
 *     paths_names    decides which of the program's strings are names
 *     paths_steps    puts one edge into words
 *     paths_text     joins the steps, and shortens the result */
#pragma once

#include "base/interner.h"
#include "snapshot/graph/object_graph.h"
#include "snapshot/holders/paths_starts.h"

struct path_step;

struct paths {
    struct python_heap *python; /* which also gives the source and the map, even if there is no Python */
    const struct python_frames *frames;
    const struct object_graph *graph; /* its edges are not used after paths_init */
    uint32_t *previous;               /* for each node, the one before it on its best path; 0 for the root */

    /* Private to the files whose names begin with "paths". */
    struct path_starts starts;
    VECTOR(struct path_step) steps;
    struct map step_numbers; /* from a node to one more than the index in `steps` of the step that leads to it */
    struct map heads;        /* from some of the nodes of a long path to one that is near its start */
    struct interner texts;
    bool is_naming_context_variable;
    struct {
        uint8_t *is_mentioned; /* a bit for each node; NULL until the code has been read */
        struct map functions;  /* from the address of a code object to the node of a function that has it */
        bool has_script;
    } code;
};

void paths_init(struct paths *paths, struct python_heap *python, const struct python_frames *frames,
                const struct object_graph *graph);
void paths_deinit(struct paths *paths);

/* What a node is to someone who looks for the variable that keeps memory. */
enum node_role {
    NODE_PLAIN,      /* an instance, a native block, or anything else that has a few fields */
    NODE_NAMESPACE,  /* it only holds variables: a module or its dict, a class, a frame, sys.modules, the runtime */
    NODE_COLLECTION, /* a list, an ordinary dict, a set, a deque, an lru_cache: the place where things pile up */
    NODE_INTERNAL,   /* a part of the node before it, with no name of its own: a __dict__, a cell, a list's array */
};

enum node_role paths_role(struct paths *paths, uint32_t node);
/* The caller frees the text. It is short even for the far end of a linked list, and is the same in a later snapshot. */
char *paths_describe(struct paths *paths, uint32_t node);
