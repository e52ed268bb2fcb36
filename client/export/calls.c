#include "client/export/calls.h"

#include "client/output/places.h"

static uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

struct frame call_tree_frame(const struct call_tree *tree, uint32_t place)
{
    if (place <= PLACE_LEFT_OUT)
        return (struct frame){.function = place == PLACE_LEFT_OUT ? "[callers left out]" : "[no stack]"};
    return analysis_frame(tree->analysis, tree->places.items[place]);
}

static char *name_frame(const struct frame *frame)
{
    return frame->python ? place_line(frame) : place_name(frame);
}

char *call_tree_name(const struct call_tree *tree, uint32_t place)
{
    struct frame frame = call_tree_frame(tree, place);

    return name_frame(&frame);
}

static void prepare(struct call_tree *tree)
{
    if (tree->calls.count)
        return;
    VECTOR_ADD(&tree->calls);
    while (tree->places.count <= PLACE_LEFT_OUT)
        VECTOR_ADD(&tree->places);
    for (size_t index = 0; index < ARRAY_LENGTH(tree->call_by_node); index++) {
        tree->call_by_node[index] = memory_allocate(tree->analysis->stacks.nodes.count, sizeof(uint32_t));
        tree->call_by_node[index][0] = 1;
    }
}

/* One name in two modules, or in two files of Python, is two places. */
static uint64_t name_key(struct call_tree *tree, struct frame_position position)
{
    struct frame frame = analysis_frame(tree->analysis, position);
    AUTO_FREE char *name = name_frame(&frame);

    return pair_key(interner_add_text(&tree->names, name),
                    interner_add_text(&tree->names, frame.python ? frame.file : frame.module_path));
}

static uint32_t find_place(struct call_tree *tree, struct frame_position position)
{
    uint64_t key = pair_key(tree->analysis->stacks.nodes.items[position.node].address_id, position.level);
    uint32_t place = map_get(&tree->place_by_frame, key);

    if (place)
        return place;
    uint64_t name = tree->by_name ? name_key(tree, position) : 0;
    if (!(place = map_get(&tree->place_by_name, name))) {
        place = (uint32_t)tree->places.count;
        *VECTOR_ADD(&tree->places) = position;
        if (tree->by_name)
            map_put(&tree->place_by_name, name, place);
    }
    map_put(&tree->place_by_frame, key, place);
    return place;
}

/* Most calls have one callee, which is found without the map. */
static uint32_t add_call(struct call_tree *tree, uint32_t parent, uint32_t place)
{
    uint32_t first = tree->calls.items[parent].first_callee;

    if (first && tree->calls.items[first].place == place)
        return first;
    uint32_t call = first ? map_get(&tree->call_by_key, pair_key(parent, place)) : 0;
    if (call)
        return call;
    call = (uint32_t)tree->calls.count;
    *VECTOR_ADD(&tree->calls) = (struct call){parent, place, 0};
    if (first)
        map_put(&tree->call_by_key, pair_key(parent, place), call);
    else
        tree->calls.items[parent].first_callee = call;
    return call;
}

/* The frame at `position`, under the functions that it was inlined into. */
static uint32_t add_frames(struct call_tree *tree, uint32_t call, struct frame_position position)
{
    if (!position.node)
        return add_call(tree, call, PLACE_NO_STACK);
    for (uint32_t level = stack_table_address(&tree->analysis->stacks, position.node)->symbol_count;
         level-- > position.level;)
        call = add_call(tree, call, find_place(tree, (struct frame_position){position.node, level}));
    return call;
}

static uint32_t add_callers(struct call_tree *tree, uint32_t node, bool hides_interpreter)
{
    const struct stack_table *stacks = &tree->analysis->stacks;
    uint32_t *known = tree->call_by_node[hides_interpreter];

    for (; !known[node]; node = stacks->nodes.items[node].parent)
        *VECTOR_ADD(&tree->path) = node;
    uint32_t call = known[node] - 1;
    while (tree->path.count) {
        node = tree->path.items[--tree->path.count];
        if (!hides_interpreter ||
            !analysis_is_interpreter(tree->analysis, stack_table_address(stacks, node)->binary_id))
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
    uint32_t caller = add_call(tree, python.node ? add_frames(tree, 0, python) : 0, PLACE_LEFT_OUT);
    return add_frames(tree, caller, attribution_find_owner(tree->analysis->attribution, stack_id).position);
}

void call_tree_list(const struct call_tree *tree, uint32_t call, struct place_list *list)
{
    for (list->count = 0; call; call = tree->calls.items[call].parent)
        *VECTOR_ADD(list) = tree->calls.items[call].place;
}

void call_tree_deinit(struct call_tree *tree)
{
    VECTOR_FREE(&tree->calls);
    VECTOR_FREE(&tree->places);
    VECTOR_FREE(&tree->path);
    map_deinit(&tree->place_by_frame);
    map_deinit(&tree->place_by_name);
    map_deinit(&tree->call_by_key);
    interner_deinit(&tree->names);
    for (size_t index = 0; index < ARRAY_LENGTH(tree->call_by_node); index++)
        free(tree->call_by_node[index]);
}
