#include "analysis/stacks/call_tree.h"

#include "analysis/stacks/labels.h"

struct frame call_tree_frame(const struct call_tree *tree, uint32_t location)
{
    if (location == LOCATION_NO_STACK || location == LOCATION_LEFT_OUT)
        return (struct frame){.function = location == LOCATION_LEFT_OUT ? "[callers left out]" : "[no stack]"};
    return analysis_frame(tree->analysis, tree->locations.items[location]);
}

char *call_tree_name(const struct call_tree *tree, uint32_t location)
{
    struct frame frame = call_tree_frame(tree, location);

    return label_frame(&frame);
}

static void prepare(struct call_tree *tree)
{
    if (tree->calls.count)
        return;
    VECTOR_ADD(&tree->calls);
    while (tree->locations.count <= LOCATION_LEFT_OUT)
        VECTOR_ADD(&tree->locations);
    for (size_t index = 0; index < ARRAY_LENGTH(tree->call_by_node); index++) {
        tree->call_by_node[index] = memory_allocate(tree->analysis->stacks.nodes.count, sizeof(uint32_t));
        tree->call_by_node[index][0] = 1;
    }
}

/* One name in two modules, or in two files of Python, is two locations. */
static uint64_t name_key(struct call_tree *tree, struct frame_position position)
{
    struct frame frame = analysis_frame(tree->analysis, position);
    AUTO_FREE char *name = label_frame(&frame);

    return map_key_of_pair(interner_add_text(&tree->names, name),
                           interner_add_text(&tree->names, frame.python ? frame.file : frame.module_path));
}

static uint32_t find_location(struct call_tree *tree, struct frame_position position)
{
    uint64_t key = map_key_of_pair(tree->analysis->stacks.nodes.items[position.node].address_id, position.level);
    uint32_t location = map_get(&tree->location_by_frame, key);

    if (location)
        return location;
    uint64_t name = tree->by_name ? name_key(tree, position) : 0;
    location = map_get(&tree->location_by_name, name);
    if (!location) {
        location = (uint32_t)tree->locations.count;
        *VECTOR_ADD(&tree->locations) = position;
        if (tree->by_name)
            map_put(&tree->location_by_name, name, location);
    }
    map_put(&tree->location_by_frame, key, location);
    return location;
}

/* Most calls have one callee, which is found without the map. */
static uint32_t add_call(struct call_tree *tree, uint32_t parent, uint32_t location)
{
    uint32_t first = tree->calls.items[parent].first_callee;

    if (first && tree->calls.items[first].location == location)
        return first;
    uint32_t call = first ? map_get(&tree->call_by_key, map_key_of_pair(parent, location)) : 0;
    if (call)
        return call;
    call = (uint32_t)tree->calls.count;
    *VECTOR_ADD(&tree->calls) = (struct call){parent, location, 0};
    if (first)
        map_put(&tree->call_by_key, map_key_of_pair(parent, location), call);
    else
        tree->calls.items[parent].first_callee = call;
    return call;
}

/* Adds the frame at `position` under `call`, after the functions that it was inlined into. Returns its call. */
static uint32_t add_frames(struct call_tree *tree, uint32_t call, struct frame_position position)
{
    if (!position.node)
        return add_call(tree, call, LOCATION_NO_STACK);
    for (uint32_t level = stack_tree_address(&tree->analysis->stacks, position.node)->symbol_count;
         level > position.level; level--)
        call = add_call(tree, call, find_location(tree, (struct frame_position){position.node, level - 1}));
    return call;
}

/* Adds the frames of a stack node and of its callers, from the nearest node that is already in the tree inwards. */
static uint32_t add_callers(struct call_tree *tree, uint32_t node, bool hides_interpreter)
{
    const struct stack_tree *stacks = &tree->analysis->stacks;
    uint32_t *known = tree->call_by_node[hides_interpreter];

    for (; !known[node]; node = stacks->nodes.items[node].parent)
        *VECTOR_ADD(&tree->path) = node;
    uint32_t call = known[node] - 1;
    while (tree->path.count) {
        node = tree->path.items[--tree->path.count];
        if (!hides_interpreter || !analysis_is_interpreter(tree->analysis, stack_tree_address(stacks, node)->binary_id))
            call = add_frames(tree, call, (struct frame_position){node, 0});
        known[node] = call + 1;
    }
    return call;
}

static struct frame_position find_python(const struct call_tree *tree, uint32_t stack_id)
{
    return tree->analysis->stacks.has_python ? attribution_find_python(tree->analysis->attribution, stack_id).position
                                             : (struct frame_position){0};
}

uint32_t call_tree_add_stack(struct call_tree *tree, uint32_t stack_id)
{
    struct frame_position owner = attribution_find_owner(tree->analysis->attribution, stack_id).position;

    prepare(tree);
    uint32_t caller =
        add_callers(tree, tree->analysis->stacks.nodes.items[owner.node].parent, find_python(tree, stack_id).node);
    return add_frames(tree, caller, owner);
}

uint32_t call_tree_add_shortened(struct call_tree *tree, uint32_t stack_id)
{
    struct frame_position python = find_python(tree, stack_id);

    prepare(tree);
    uint32_t caller = add_call(tree, python.node ? add_frames(tree, 0, python) : 0, LOCATION_LEFT_OUT);
    return add_frames(tree, caller, attribution_find_owner(tree->analysis->attribution, stack_id).position);
}

void call_tree_list(const struct call_tree *tree, uint32_t call, location_vector *list)
{
    for (list->count = 0; call; call = tree->calls.items[call].parent)
        *VECTOR_ADD(list) = tree->calls.items[call].location;
}

void call_tree_deinit(struct call_tree *tree)
{
    VECTOR_FREE(&tree->calls);
    VECTOR_FREE(&tree->locations);
    VECTOR_FREE(&tree->path);
    map_deinit(&tree->location_by_frame);
    map_deinit(&tree->location_by_name);
    map_deinit(&tree->call_by_key);
    interner_deinit(&tree->names);
    for (size_t index = 0; index < ARRAY_LENGTH(tree->call_by_node); index++)
        free(tree->call_by_node[index]);
}

struct stack_walk stack_walk_start(struct analysis *analysis, uint32_t stack_id)
{
    return (struct stack_walk){analysis, attribution_find_owner(analysis->attribution, stack_id).position,
                               analysis_python_frame(analysis, stack_id).python, false};
}

bool stack_walk_next(struct stack_walk *walk, struct frame *frame)
{
    const struct stack_tree *stacks = &walk->analysis->stacks;

    while (walk->hides_interpreter && walk->has_begun &&
           analysis_is_interpreter(walk->analysis, stack_tree_address(stacks, walk->position.node)->binary_id))
        walk->position = (struct frame_position){stacks->nodes.items[walk->position.node].parent, 0};
    walk->has_begun = true;
    return stack_tree_next_frame(stacks, &walk->position, frame);
}

size_t stack_walk_skip_unnamed(struct stack_walk *walk, const struct frame *frame)
{
    struct stack_walk ahead = *walk;
    struct frame next;
    size_t skipped = 0;

    if (frame->function || frame->python)
        return 0;
    for (; stack_walk_next(&ahead, &next) && !next.function && next.module == frame->module; skipped++)
        *walk = ahead;
    return skipped;
}
