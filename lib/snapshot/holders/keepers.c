#include "snapshot/holders/keepers.h"

#include "base/sort.h"
#include "snapshot/holders/paths_roles.h"

enum {
    MOST_SMALL_KEEPERS = 1 << 17, /* further small variables count as the candidate that has them */
    MOST_KEEPERS = 1 << 19,       /* after that, a shared block keeps the set that it has so far */
    MOST_ROUNDS = 6,
    RECENT_UNIONS = 256,
    LEAST_CLAIMED_BYTES = 128 << 10,
    MOST_STEPS_TO_WRAPPER = 16,
    MOST_STEPS_TO_HOLDER = 16,
    LABEL_KIND_SHIFT = 30,
};

/* While sets are being worked out, a position's label has one of these in its top bits. */
enum label_kind {
    LABEL_KEPT,    /* the rest is its keeper, as for all that it dominates */
    LABEL_OPEN,    /* it is an open candidate, and the rest is its keeper */
    LABEL_SHARED,  /* only open candidates dominate it, and the rest is the set of its keepers so far */
    LABEL_FOLLOWS, /* the rest is the position of the shared block that dominates it */
};

struct known_union {
    uint32_t one;
    uint32_t other;
    uint32_t set;
};

struct labelling {
    struct keepers *keepers;
    const struct subject *subject;
    const struct candidates *candidates;
    const struct dominator_tree *tree;
    const uint32_t *retained;
    uint32_t *labels;
    uint32_t *keeper_of_candidate;
    uint32_t code_keeper;
    uint32_t libraries_keeper;
    struct map sets; /* from the hash of a set's members to its index */
    struct known_union recent[RECENT_UNIONS];
};

static uint32_t label_make(enum label_kind kind, uint32_t value)
{
    return (uint32_t)kind << LABEL_KIND_SHIFT | value;
}

static enum label_kind label_kind(uint32_t label)
{
    return label >> LABEL_KIND_SHIFT;
}

static uint32_t label_value(uint32_t label)
{
    return label & ((1U << LABEL_KIND_SHIFT) - 1);
}

static uint32_t keeper_at(const uint32_t *labels, uint32_t position)
{
    uint32_t label = labels[position];

    return label_value(label_kind(label) == LABEL_FOLLOWS ? labels[label_value(label)] : label);
}

static bool is_in_interpreter(const struct subject *subject, uint32_t node)
{
    const struct python_heap *python = subject->paths->python;
    uint64_t address = heap_block_address(subject_block(subject, node));

    if (!python->minor || python->module >= subject->source->modules.count)
        return false;
    const struct source_module *module = &subject->source->modules.items[python->module];
    return address >= module->start && address < module->end;
}

static bool is_code(const struct subject *subject, uint32_t node)
{
    if (subject_block(subject, node)->origin == ORIGIN_GLOBAL)
        return is_in_interpreter(subject, node);
    return subject_has_trait(subject, node, TRAIT_CODE) || paths_role(subject->paths, node) == NODE_NAMESPACE;
}

/* A native block that the interpreter keeps for itself, such as its map of arenas. */
static bool is_interpreters_table(const struct subject *subject, uint32_t node)
{
    uint32_t owner = subject->paths->previous[node];

    if (subject_block(subject, node)->is_object)
        return false;
    return owner ? !subject_block(subject, owner)->is_object : is_in_interpreter(subject, node);
}

static uint32_t add_keeper(struct labelling *labelling, enum keeper_kind kind, uint32_t node, uint32_t candidate)
{
    uint32_t index = (uint32_t)labelling->keepers->list.count;
    struct keeper *keeper = VECTOR_ADD(&labelling->keepers->list);

    *keeper = (struct keeper){.members = {index}, .kind = kind, .node = node, .candidate = candidate};
    keeper->is_code = kind == KEEPER_CODE || (node && kind != KEEPER_HOLDER && is_code(labelling->subject, node));
    keeper->is_interpreters = kind == KEEPER_HOLDER && is_interpreters_table(labelling->subject, node);
    keeper->has_native_global = node && subject_block(labelling->subject, node)->origin == ORIGIN_GLOBAL &&
                                !is_in_interpreter(labelling->subject, node);
    return index;
}

struct weighed_candidate {
    uint64_t weight;
    uint32_t index;
};

static void add_candidates(struct labelling *labelling)
{
    const struct candidates *candidates = labelling->candidates;
    const struct candidate *list = candidates->list.items;
    AUTO_FREE_VECTOR VECTOR(struct weighed_candidate) holders = {0};

    add_keeper(labelling, KEEPER_NONE, 0, 0);
    for (uint32_t index = 0; index < candidates->list.count; index++)
        if (list[index].state == CANDIDATE_HOLDER)
            *VECTOR_ADD(&holders) = (struct weighed_candidate){list[index].weight, index};
    VECTOR_SORT_BY(&holders, weight, SORT_DESCENDING);
    VECTOR_EACH (holder, &holders)
        labelling->keeper_of_candidate[holder->index] =
            add_keeper(labelling, KEEPER_HOLDER, list[holder->index].node, holder->index);
    labelling->code_keeper = add_keeper(labelling, KEEPER_CODE, 0, 0);
    labelling->libraries_keeper = add_keeper(labelling, KEEPER_LIBRARIES, 0, 0);
    for (uint32_t index = 0; index < candidates->list.count; index++) {
        if (list[index].state != CANDIDATE_OPEN || list[index].is_in_coroutine)
            continue;
        if (list[index].role == NODE_INTERNAL)
            labelling->keeper_of_candidate[index] = labelling->keeper_of_candidate[list[index].parent];
        else
            labelling->keeper_of_candidate[index] = add_keeper(labelling, KEEPER_OPEN, list[index].node, index);
    }
}

/* Returns 0 unless the node is a candidate that is a keeper. */
static uint32_t keeper_of_node(const struct labelling *labelling, uint32_t node)
{
    uint32_t candidate = candidates_find(labelling->candidates, node);

    return candidate || !node ? labelling->keeper_of_candidate[candidate] : 0;
}

/* The label of a node that is no keeper yet, and that only open candidates dominate. */
static uint32_t label_outermost(struct labelling *labelling, uint32_t position)
{
    const struct dominator_tree *tree = labelling->tree;
    uint32_t node = tree->nodes[position];
    const struct subject *subject = labelling->subject;
    const struct heap_block *block = subject_block(subject, node);

    if (block->verdict != BLOCK_REACHABLE)
        return label_make(LABEL_KEPT, 0);
    uint32_t outer = position < tree->first_leaf ? keeper_of_node(labelling, subject->paths->previous[node])
                                                 : label_value(labelling->labels[tree->dominator[position]]);

    if (labelling->keepers->list.items[outer].kind != KEEPER_OPEN)
        return label_make(LABEL_SHARED, 0);
    if (block->is_part || labelling->keepers->list.count >= MOST_SMALL_KEEPERS)
        return label_make(LABEL_KEPT, outer);
    return label_make(LABEL_KEPT,
                      add_keeper(labelling, KEEPER_SMALL, node, labelling->keepers->list.items[outer].candidate));
}

static void label_by_dominators(struct labelling *labelling)
{
    const struct dominator_tree *tree = labelling->tree;
    uint32_t *labels = labelling->labels;

    labels[0] = label_make(LABEL_OPEN, labelling->keeper_of_candidate[0]);
    for (uint32_t position = 1; position < tree->count; position++) {
        uint32_t dominator = tree->dominator[position];
        enum label_kind above = label_kind(labels[dominator]);
        uint32_t keeper = keeper_of_node(labelling, tree->nodes[position]);

        if (keeper && labelling->keepers->list.items[keeper].kind == KEEPER_HOLDER)
            labels[position] = label_make(LABEL_KEPT, keeper);
        else if (above == LABEL_SHARED)
            labels[position] = label_make(LABEL_FOLLOWS, dominator);
        else if (above != LABEL_OPEN)
            labels[position] = labels[dominator];
        else if (keeper)
            labels[position] = label_make(LABEL_OPEN, keeper);
        else
            labels[position] = label_outermost(labelling, position);
    }
}

static bool has_same_members(const struct keeper *one, const struct keeper *other)
{
    return one->has_more_members == other->has_more_members && one->has_native_global == other->has_native_global &&
           !memcmp(one->members, other->members, sizeof one->members);
}

static uint32_t member_at(const struct keeper *keeper, size_t index)
{
    return index < MOST_NAMED_KEEPERS && keeper->members[index] ? keeper->members[index] : UINT32_MAX;
}

static struct keeper merge_members(const struct keeper *one, const struct keeper *other)
{
    struct keeper set = {.kind = KEEPER_SET,
                         .has_more_members = one->has_more_members || other->has_more_members,
                         .has_native_global = one->has_native_global || other->has_native_global};
    size_t in_one = 0;
    size_t in_other = 0;

    for (size_t count = 0; count <= MOST_NAMED_KEEPERS; count++) {
        uint32_t lowest = MIN(member_at(one, in_one), member_at(other, in_other));

        if (lowest == UINT32_MAX)
            break;
        if (count < MOST_NAMED_KEEPERS)
            set.members[count] = lowest;
        else
            set.has_more_members = true;
        in_one += member_at(one, in_one) == lowest;
        in_other += member_at(other, in_other) == lowest;
    }
    return set;
}

static uint32_t find_union(struct labelling *labelling, uint32_t one, uint32_t other)
{
    struct keepers *keepers = labelling->keepers;

    /* Names and constants are shared by functions in countless ways, and nobody asks by which. */
    if (keepers->list.items[one].is_code && keepers->list.items[other].is_code)
        return labelling->code_keeper;

    struct keeper set = merge_members(&keepers->list.items[one], &keepers->list.items[other]);
    uint64_t hash = hash_integer(2 * set.has_native_global + set.has_more_members);
    for (size_t index = 0; index < MOST_NAMED_KEEPERS; index++)
        hash = hash_integer(hash + set.members[index]);
    uint32_t known = map_get(&labelling->sets, hash);

    if (known && has_same_members(&keepers->list.items[known], &set))
        return known;
    if (known || keepers->list.count >= MOST_KEEPERS)
        return one;
    map_put(&labelling->sets, hash, (uint32_t)keepers->list.count);
    *VECTOR_ADD(&keepers->list) = set;
    return (uint32_t)keepers->list.count - 1;
}

static uint32_t unite(struct labelling *labelling, uint32_t one, uint32_t other)
{
    struct known_union *known = &labelling->recent[(hash_integer(map_key_of_pair(one, other)) >> 32) % RECENT_UNIONS];

    if (!one || !other || one == other)
        return one ?: other;
    if (known->one != one || known->other != other)
        *known = (struct known_union){one, other, find_union(labelling, one, other)};
    return known->set;
}

/* Gives a shared block the keepers of its predecessors, and returns whether it had not all of them yet. A function that
 * a module has is that module's code, whatever tables list it too. */
static bool take_keepers(struct labelling *labelling, uint32_t position, size_t first, size_t end)
{
    uint32_t before = label_value(labelling->labels[position]);
    bool is_function = subject_has_trait(labelling->subject, labelling->tree->nodes[position], TRAIT_CODE);
    uint32_t set = before;
    uint32_t latest = 0;

    for (size_t index = first; index < end; index++) {
        uint32_t keeper = keeper_at(labelling->labels, predecessor_at(labelling->tree, index));

        if (is_function && labelling->keepers->list.items[keeper].is_code) {
            set = labelling->code_keeper;
            break;
        }
        if (keeper != latest)
            set = unite(labelling, set, keeper);
        latest = keeper;
    }
    labelling->labels[position] = label_make(LABEL_SHARED, set);
    return set != before;
}

/* Native blocks are scanned for anything that looks like a pointer, and stale words tie the libraries' own state to
 * nearly every keeper. To name four of those would be to blame the innocent. */
static void mark_library_state(struct labelling *labelling)
{
    for (uint32_t position = 1; position < labelling->tree->first_leaf; position++) {
        uint32_t *label = &labelling->labels[position];

        if (label_kind(*label) != LABEL_SHARED)
            continue;
        const struct keeper *set = &labelling->keepers->list.items[label_value(*label)];

        if (set->has_more_members && set->has_native_global &&
            !subject_block(labelling->subject, labelling->tree->nodes[position])->is_object)
            *label = label_make(LABEL_SHARED, labelling->libraries_keeper);
    }
}

/* Returns the holder of the pybind11 object, such as a session of ONNX Runtime, from which a native block's best path
 * comes; or 0. Stale words lead into the middle of such large structures, so that no part of one retains the rest. */
static uint32_t find_holder_of_wrapper(const struct labelling *labelling, uint32_t node)
{
    const struct paths *paths = labelling->subject->paths;

    for (unsigned steps = 0; steps < MOST_STEPS_TO_WRAPPER && !path_type(paths, node); steps++)
        node = paths->previous[node];
    if (!path_is_kind(paths, node, PYTHON_PYBIND))
        return 0;
    for (unsigned steps = 0; node && steps < MOST_STEPS_TO_HOLDER; steps++) {
        uint32_t keeper = keeper_of_node(labelling, node);

        if (labelling->keepers->list.items[keeper].kind == KEEPER_HOLDER)
            return keeper;
        node = paths->previous[node];
    }
    return 0;
}

/* A stale word may also lead from the libraries' state to a holder's large buffer. That keeps its holder's name. */
static bool claim_from_libraries(struct labelling *labelling, uint32_t position, size_t first, size_t end)
{
    if (label_value(labelling->labels[position]) != labelling->libraries_keeper ||
        subject_expand(labelling->subject, labelling->retained[position]) < LEAST_CLAIMED_BYTES)
        return false;
    uint32_t holder = find_holder_of_wrapper(labelling, labelling->tree->nodes[position]);
    for (size_t index = first; index < end && !holder; index++) {
        const struct keeper *list = labelling->keepers->list.items;
        const struct keeper *keeper = &list[keeper_at(labelling->labels, predecessor_at(labelling->tree, index))];
        uint32_t member = keeper->members[0];

        if (list[member].kind == KEEPER_HOLDER && !keeper->has_more_members && !list[member].has_native_global)
            holder = member;
    }
    if (holder)
        labelling->labels[position] = label_make(LABEL_SHARED, unite(labelling, holder, labelling->libraries_keeper));
    return holder;
}

/* Updates the label of a shared position, whose predecessors are given, and returns whether that has changed it. */
typedef bool label_update(struct labelling *labelling, uint32_t position, size_t first, size_t end);

static bool spread_forward(struct labelling *labelling, label_update *update)
{
    bool has_changed = false;
    size_t first = 0;

    for (uint32_t position = 1; position < labelling->tree->first_leaf; position++) {
        size_t end = predecessors_end(labelling->tree, first);

        if (label_kind(labelling->labels[position]) == LABEL_SHARED)
            has_changed |= update(labelling, position, first, end);
        first = end;
    }
    return has_changed;
}

static bool spread_backward(struct labelling *labelling, label_update *update)
{
    bool has_changed = false;
    size_t end = labelling->tree->predecessor_count;

    for (uint32_t position = labelling->tree->first_leaf - 1; position; position--) {
        size_t first = predecessors_start(labelling->tree, end);

        if (label_kind(labelling->labels[position]) == LABEL_SHARED)
            has_changed |= update(labelling, position, first, end);
        end = first;
    }
    return has_changed;
}

/* Each position has an earlier predecessor, so the first round leaves no shared block without a keeper, and if the
 * rounds run out, a set only lacks a name. Going both ways in turn settles a doubly linked list at once. */
static void spread(struct labelling *labelling, label_update *update)
{
    for (unsigned round = 0; round < MOST_ROUNDS; round++)
        if (!(round % 2 ? spread_backward(labelling, update) : spread_forward(labelling, update)))
            return;
}

/* Leaves only the keeper in each label. */
static void sum_keepers(struct labelling *labelling)
{
    const struct dominator_tree *tree = labelling->tree;
    AUTO_FREE uint32_t *most_retained = memory_allocate(labelling->keepers->list.count, sizeof *most_retained);

    for (uint32_t position = 0; position < tree->count; position++) {
        uint32_t index = keeper_at(labelling->labels, position);
        struct keeper *keeper = &labelling->keepers->list.items[index];
        const struct heap_block *block = subject_block(labelling->subject, tree->nodes[position]);
        uint64_t bytes = subject_bytes(labelling->subject, tree->nodes[position]);

        labelling->labels[position] = index;
        keeper->blocks += heap_block_count(block);
        keeper->bytes += bytes;
        if (!block->is_object && !block->is_part)
            keeper->native_bytes += bytes;
        if (keeper->kind == KEEPER_SET && labelling->retained[position] > most_retained[index]) {
            most_retained[index] = labelling->retained[position];
            keeper->node = tree->nodes[position];
        }
    }
}

uint32_t *keepers_find(struct keepers *keepers, const struct subject *subject, const struct candidates *candidates,
                       const struct dominator_tree *tree, const uint32_t *retained)
{
    uint32_t *labels = memory_allocate(tree->count, sizeof *labels);
    AUTO_FREE uint32_t *keeper_of_candidate = memory_allocate(candidates->list.count, sizeof *keeper_of_candidate);
    struct labelling labelling = {.keepers = keepers,
                                  .subject = subject,
                                  .candidates = candidates,
                                  .tree = tree,
                                  .retained = retained,
                                  .labels = labels,
                                  .keeper_of_candidate = keeper_of_candidate};

    add_candidates(&labelling);
    label_by_dominators(&labelling);
    spread(&labelling, take_keepers);
    if (subject->paths->python->minor) {
        mark_library_state(&labelling);
        spread(&labelling, claim_from_libraries);
    }
    map_deinit(&labelling.sets);

    sum_keepers(&labelling);
    return labels;
}

void keepers_deinit(struct keepers *keepers)
{
    VECTOR_FREE(&keepers->list);
}
