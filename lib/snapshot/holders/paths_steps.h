/* The words for one edge of a path: from the node before a node, to that node. */
#pragma once

#include "snapshot/holders/paths.h"

enum step_kind {
    STEP_NONE,    /* the node is a part of the one before it, or a native block with no class */
    STEP_NAME,    /* such as ".history" */
    STEP_ELEMENT, /* "[...]", or the index of a child in a torch.nn.Sequential */
    STEP_TYPE,    /* such as ".<Plan>", for a field whose name is not known */
    STEP_START,   /* the node has a name that needs nothing before it, such as a module's or a local variable's */
};

/* The texts last as long as the paths. */
struct path_step {
    enum step_kind kind;
    const char *text;
    const char *place; /* what follows the whole expression after a start, such as " in train()"; or NULL */
    bool needs_keeper; /* it is a start in a function that is not running, so the path so far is still of interest */
    bool is_nameless;  /* it is a start that only says what the node is */
    uint32_t owner;    /* for a name, the index in the map of the type that has it */
};

struct path_step path_step_to(struct paths *paths, uint32_t node);
