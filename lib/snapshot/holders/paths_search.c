/* Chooses each node's path by one breadth-first search, which the better starts join earlier than the worse. */
#include <limits.h>

#include "snapshot/holders/paths_roles.h"
#include "snapshot/holders/paths_steps.h"
#include "snapshot/python/dicts.h"

/* How many levels the search has gone when each kind of start joins it. An attribute takes one level or two. A global
 * has a lead over a local because it outlasts the call, so that its path is the same in a later snapshot. */
enum { LEVEL_OF_USER_FRAMES = 6, LEVEL_OF_LIBRARIES = 12, LEVEL_OF_LIBRARY_FRAMES = 14, LEVEL_OF_SYS = 20 };

struct node_list {
    VECTOR(uint32_t) nodes;
};

struct path_search {
    struct paths *paths;
    const struct heap_map *map;
    uint8_t *has_path; /* a bit for each node */
    struct node_list level;
    struct node_list next_level;
    unsigned depth;
    struct node_list running_frames;
    bool *is_torch_module; /* for each type in the map; NULL if none is */

    /* The values of modules' variables, which have their paths before the search begins. */
    const struct path_module *module;
    struct node_list variables;
    VECTOR(uint64_t) names;
    struct map variable_numbers;
};

/* Gives the node a path, unless it has one already. */
static bool claim(struct path_search *search, uint32_t node, uint32_t previous)
{
    uint8_t bit = (uint8_t)(1 << node % CHAR_BIT);

    if (search->has_path[node / CHAR_BIT] & bit)
        return false;
    search->has_path[node / CHAR_BIT] |= bit;
    search->paths->previous[node] = previous;
    return true;
}

static void enqueue(struct path_search *search, uint32_t node)
{
    *VECTOR_ADD(&search->level.nodes) = node;
}

static void start_at(struct path_search *search, uint32_t node)
{
    if (claim(search, node, 0))
        enqueue(search, node);
}

static bool is_torch_module(const struct path_search *search, uint32_t node)
{
    const struct heap_block *block = &search->map->blocks.items[node];

    return search->is_torch_module && block->is_object && search->is_torch_module[block->type];
}

static bool is_part_of_model(struct path_search *search, uint32_t node)
{
    enum dict_use use = path_dict_use(search->paths, node);

    return is_torch_module(search, node) || use == DICT_OF_CHILDREN ||
           (use == DICT_OF_ATTRIBUTES && is_torch_module(search, search->paths->previous[node]));
}

/* A whole model takes one level, so that its parameters are named by it and not by the optimizer's lists. */
static void search_model(struct path_search *search, uint32_t model)
{
    AUTO_FREE_VECTOR VECTOR(uint32_t) parts = {0};

    *VECTOR_ADD(&parts) = model;
    for (size_t done = 0; done < parts.count; done++) {
        uint32_t part = parts.items[done];
        struct edge_list edges = object_graph_edges(search->paths->graph, part);

        for (size_t index = 0; index < edges.count; index++) {
            uint32_t node = edges.nodes[index];

            if (!claim(search, node, part))
                continue;
            if (is_part_of_model(search, node))
                *VECTOR_ADD(&parts) = node;
            else
                *VECTOR_ADD(&search->next_level.nodes) = node;
        }
    }
}

static void find_torch_modules(struct path_search *search)
{
    const struct python_heap *python = search->paths->python;

    for (size_t type = 0; type < search->map->types.count; type++) {
        if (!path_is_torch_module(python_type_of_block(python, &(struct heap_block){.type = type})))
            continue;
        if (!search->is_torch_module)
            search->is_torch_module = memory_allocate(search->map->types.count, sizeof *search->is_torch_module);
        search->is_torch_module[type] = true;
    }
}

static void search_one_level(struct path_search *search)
{
    struct node_list done = search->level;

    VECTOR_EACH (node, &done.nodes)
        if (is_torch_module(search, *node))
            search_model(search, *node);
    VECTOR_EACH (node, &done.nodes) {
        struct edge_list edges = object_graph_edges(search->paths->graph, *node);

        for (size_t index = 0; index < edges.count; index++)
            if (claim(search, edges.nodes[index], *node))
                *VECTOR_ADD(&search->next_level.nodes) = edges.nodes[index];
    }
    done.nodes.count = 0;
    search->level = search->next_level;
    search->next_level = done;
    search->depth++;
}

static void search_until(struct path_search *search, unsigned depth)
{
    while (search->depth < depth)
        search_one_level(search);
}

static void search_to_the_end(struct path_search *search)
{
    while (search->level.nodes.count)
        search_one_level(search);
}

/* A value belongs to the first module that has it, since the later ones imported it. But if sys or a library has it
 * under another name, as with sys.stdout, then it was more likely given to them. */
static bool claim_variable(void *context, uint64_t key, uint64_t value)
{
    struct path_search *search = context;
    struct paths *paths = search->paths;
    uint32_t node = path_node_of_object(search->map, value);

    if (!node || search->map->blocks.items[node].verdict != BLOCK_REACHABLE)
        return true;
    if (claim(search, node, search->module->dict_node)) {
        *VECTOR_ADD(&search->variables.nodes) = node;
        *VECTOR_FOR_KEY(&search->names, &search->variable_numbers, node) = key;
        return true;
    }
    uint32_t number = map_get(&search->variable_numbers, node);
    if (!number || search->names.items[number - 1] == key)
        return true;
    enum code_owner first = path_starts_module(&paths->starts, paths->previous[node])->owner;
    bool is_code = path_is_kind(paths, node, PYTHON_TYPE) || path_is_kind(paths, node, PYTHON_FUNCTION);
    if (search->module->owner < first && (!is_code || first == CODE_OF_INTERPRETER)) {
        paths->previous[node] = search->module->dict_node;
        search->names.items[number - 1] = key;
    }
    return true;
}

/* No path goes through a node that has a name of its own, however short that way would be. Nor does one go through the
 * frame object of a running call: a traceback may lead there, but is not what keeps its variables. */
static void claim_named_nodes(struct path_search *search)
{
    struct paths *paths = search->paths;

    claim(search, 0, 0);
    for (uint32_t node = 1; node < paths->graph->node_count; node++)
        if (search->map->blocks.items[node].origin == ORIGIN_GLOBAL)
            claim(search, node, 0);
    VECTOR_EACH (node, &paths->starts.states)
        claim(search, *node, 0);
    VECTOR_EACH (local, &paths->frames->locals) {
        uint32_t node = local->slot.role == SLOT_CALLER ? path_node_of_object(search->map, local->slot.object) : 0;

        if (claim(search, node, 0))
            *VECTOR_ADD(&search->running_frames.nodes) = node;
    }
    VECTOR_EACH (module, &paths->starts.modules) {
        claim(search, module->node, 0);
        claim(search, module->dict_node, module->node);
    }
    VECTOR_EACH (module, &paths->starts.modules) {
        search->module = module;
        python_dict_visit(paths->python, module->dict, claim_variable, search);
    }
}

/* A class's dict takes no level, so that a class attribute is named by the class and not by one of its instances. */
static void start_at_global(struct path_search *search, uint32_t node)
{
    const struct python_type *class = path_class(search->paths, node);
    uint32_t dict = class ? path_node_of_object(search->map, class->dict) : 0;

    if (claim(search, dict, node))
        enqueue(search, dict);
    enqueue(search, node);
}

static void start_at_modules(struct path_search *search, enum code_owner owner)
{
    const struct paths *paths = search->paths;

    VECTOR_EACH (node, &search->variables.nodes)
        if (path_starts_module(&paths->starts, paths->previous[*node])->owner == owner)
            start_at_global(search, *node);
    VECTOR_EACH (module, &paths->starts.modules) {
        if (module->owner != owner)
            continue;
        enqueue(search, module->dict_node);
        if (module->node)
            enqueue(search, module->node);
    }
}

static void start_at_variables(struct path_search *search, enum code_owner owner)
{
    const struct paths *paths = search->paths;

    VECTOR_EACH (index, &paths->starts.ranked_locals) {
        const struct python_local *local = &paths->frames->locals.items[*index];

        if (local->slot.role == SLOT_VARIABLE && path_starts_owner_of(&paths->starts, search->map, local) == owner)
            start_at(search, heap_map_find(search->map, local->slot.object));
    }
}

/* The starts that are left, best first. The search from each kind is finished before the next begins. */
enum late_start {
    START_OF_FRAME, /* a slot with no name, such as the iterator of a loop */
    START_OF_NAMED_GLOBAL,
    START_OF_INTERPRETER,
    START_OF_NAMELESS_GLOBAL,
    START_OF_TLS,
    START_OF_STACK,
    START_OF_NOTHING, /* the entry of some garbage or of lost blocks */
    LATE_STARTS,
};

static enum late_start classify_root(const struct paths *paths, uint32_t node)
{
    const struct heap_block *block = path_block(paths, node);

    if (block->origin == ORIGIN_GLOBAL) {
        if (path_is_in_interpreter(paths, node))
            return START_OF_INTERPRETER;
        return paths->python->map->types.items[block->type].name ? START_OF_NAMED_GLOBAL : START_OF_NAMELESS_GLOBAL;
    }
    if (block->verdict != BLOCK_REACHABLE)
        return START_OF_NOTHING;
    if (map_get(&paths->starts.local_numbers, node))
        return START_OF_FRAME;
    uint32_t number = map_get(&paths->starts.thread_numbers, node);
    return number && paths->graph->thread_roots.items[number - 1].is_tls ? START_OF_TLS : START_OF_STACK;
}

static void search_from_roots(struct path_search *search)
{
    const struct paths *paths = search->paths;
    size_t count = paths->graph->roots.count;
    AUTO_FREE uint8_t *kinds = memory_allocate(count, sizeof *kinds);

    for (size_t index = 0; index < count; index++)
        kinds[index] = (uint8_t)classify_root(paths, paths->graph->roots.items[index]);
    VECTOR_EACH (node, &search->running_frames.nodes)
        enqueue(search, *node);
    for (enum late_start kind = 0; kind < LATE_STARTS; kind++) {
        for (size_t index = 0; index < count; index++) {
            uint32_t node = paths->graph->roots.items[index];

            if (kinds[index] == kind && (path_block(paths, node)->origin == ORIGIN_GLOBAL || claim(search, node, 0)))
                enqueue(search, node);
        }
        if (kind == START_OF_INTERPRETER) {
            VECTOR_EACH (node, &paths->starts.states)
                enqueue(search, *node);
        }
        search_to_the_end(search);
    }
}

/* Puts each caller straight after the innermost frame, so that a variable is as near in a deep stack as in a flat one.
 */
static void flatten_call_stacks(struct paths *paths)
{
    uint32_t *previous = paths->previous;

    for (uint32_t node = 1; node < paths->graph->node_count; node++) {
        uint32_t innermost = node;

        if (!path_is_kind(paths, node, PYTHON_FRAME))
            continue;
        while (path_is_kind(paths, previous[innermost], PYTHON_FRAME))
            innermost = previous[innermost];
        for (uint32_t frame = node; frame != innermost;) {
            uint32_t callee = previous[frame];

            previous[frame] = innermost;
            frame = callee;
        }
    }
}

static void search_deinit(struct path_search *search)
{
    free(search->has_path);
    free(search->is_torch_module);
    VECTOR_FREE(&search->level.nodes);
    VECTOR_FREE(&search->next_level.nodes);
    VECTOR_FREE(&search->running_frames.nodes);
    VECTOR_FREE(&search->variables.nodes);
    VECTOR_FREE(&search->names);
    map_deinit(&search->variable_numbers);
}

void paths_init(struct paths *paths, struct python_heap *python, const struct python_frames *frames,
                const struct object_graph *graph)
{
    CLEANUP(search_deinit) struct path_search search = {.paths = paths, .map = python->map};

    *paths = (struct paths){.python = python, .frames = frames, .graph = graph};
    paths->previous = memory_allocate(graph->node_count, sizeof *paths->previous);
    search.has_path = memory_allocate(graph->node_count / CHAR_BIT + 1, 1);
    path_starts_init(&paths->starts, python, frames, graph);
    find_torch_modules(&search);
    claim_named_nodes(&search);

    start_at_modules(&search, CODE_OF_USER);
    search_until(&search, LEVEL_OF_USER_FRAMES);
    start_at_variables(&search, CODE_OF_USER);
    search_until(&search, LEVEL_OF_LIBRARIES);
    start_at_modules(&search, CODE_OF_LIBRARY);
    search_until(&search, LEVEL_OF_LIBRARY_FRAMES);
    start_at_variables(&search, CODE_OF_LIBRARY);
    search_until(&search, LEVEL_OF_SYS);
    start_at_modules(&search, CODE_OF_INTERPRETER);
    search_to_the_end(&search);
    search_from_roots(&search);
    flatten_call_stacks(paths);
}

void paths_deinit(struct paths *paths)
{
    free(paths->previous);
    path_starts_deinit(&paths->starts);
    VECTOR_FREE(&paths->steps);
    map_deinit(&paths->step_numbers);
    map_deinit(&paths->heads);
    free(paths->code.is_mentioned);
    map_deinit(&paths->code.functions);
    interner_deinit(&paths->texts);
    *paths = (struct paths){0};
}
