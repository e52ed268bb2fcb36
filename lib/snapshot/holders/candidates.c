#include "snapshot/holders/candidates.h"

#include "base/sort.h"
#include "snapshot/holders/paths_roles.h"
#include "snapshot/holders/paths_steps.h"

enum {
    MOST_CANDIDATES = 1 << 16,
    MOST_DEPTH = 40,
    MOST_ROOTS = 1 << 14,     /* large variables of threads and native code; and, apart from those, large coroutines */
    MOST_VARIABLES = 1 << 12, /* large ones in a namespace */
    MOST_FIELDS = 1 << 8,     /* an object with more large children than this is a collection of some unknown kind */
    LINKS_OF_CHAIN = 3,       /* so many objects of one type on a path are a linked list or a tree */
    LINKS_OF_CODE_CHAIN = 8,  /* decorators stack a few functions, too */
    NEARLY_ALL_EIGHTHS = 7,
};

struct search {
    struct candidates *candidates;
    const struct subject *subject;
    uint32_t *weights; /* compact */
    /* The tree of best paths, with only the nodes that are large enough to matter. */
    uint32_t *first_child;
    uint32_t *next_sibling;
    bool lifts_coroutines;
    uint32_t chain_head; /* if not 0, the search is going back up to this candidate */
};

struct weighed_node {
    uint64_t weight;
    uint32_t node;
};

struct weighed_nodes {
    VECTOR(struct weighed_node) list;
};

static uint64_t weight_of(const struct search *search, uint32_t node)
{
    return subject_expand(search->subject, search->weights[node]);
}

static bool is_nearly_all(uint64_t part, uint64_t whole)
{
    return part >= whole / 8 * NEARLY_ALL_EIGHTHS;
}

/* A node's weight goes to the one before it as soon as all its own children have given theirs. */
static void sum_weights(uint32_t *weights, const uint32_t *previous, uint32_t count)
{
    AUTO_FREE uint32_t *waiting = memory_allocate(count, sizeof *waiting);

    for (uint32_t node = 1; node < count; node++)
        waiting[previous[node]]++;
    for (uint32_t start = 1; start < count; start++) {
        for (uint32_t node = start; node && node <= start && !waiting[node]; node = previous[node]) {
            weights[previous[node]] += weights[node];
            waiting[previous[node]]--;
        }
    }
}

/* The same variable of many threads may be large only in sum. */
static bool is_large(const struct search *search, uint32_t node)
{
    uint64_t weight = weight_of(search, node);

    if (LIKELY(weight < LEAST_SIBLING_BYTES))
        return false;
    const struct heap_block *block = subject_block(search->subject, node);
    bool is_of_thread = !search->subject->paths->previous[node] && block->origin != ORIGIN_GLOBAL;

    return block->verdict == BLOCK_REACHABLE && (is_of_thread || weight >= LEAST_HOLDER_BYTES);
}

static void link_large_nodes(struct search *search, struct weighed_nodes *coroutines, uint32_t count)
{
    const uint32_t *previous = search->subject->paths->previous;

    for (uint32_t node = 1; node < count; node++) {
        if (!is_large(search, node))
            continue;
        search->next_sibling[node] = search->first_child[previous[node]];
        search->first_child[previous[node]] = node;
        if (subject_has_trait(search->subject, node, TRAIT_COROUTINE) && coroutines->list.count <= MOST_ROOTS)
            *VECTOR_ADD(&coroutines->list) = (struct weighed_node){weight_of(search, node), node};
    }
}

/* The heaviest come first. */
static void list_children(const struct search *search, uint32_t node, struct weighed_nodes *children)
{
    for (uint32_t child = search->first_child[node]; child; child = search->next_sibling[child])
        if (!search->lifts_coroutines || !subject_has_trait(search->subject, child, TRAIT_COROUTINE))
            *VECTOR_ADD(&children->list) = (struct weighed_node){weight_of(search, child), child};
    VECTOR_SORT_BY(&children->list, weight, SORT_DESCENDING);
}

/* Returns the first link of the chain that a candidate continues, or 0. */
static uint32_t find_chain_head(const struct search *search, uint32_t index)
{
    const struct candidate *list = search->candidates->list.items;
    uint32_t type = subject_type(search->subject, list[index].node);
    bool is_code = subject_has_trait(search->subject, list[index].node, TRAIT_CODE);
    uint32_t head = 0;
    unsigned links = 0;

    for (; list[index].role != NODE_NAMESPACE; index = list[index].parent) {
        if (list[index].role == NODE_PLAIN && subject_type(search->subject, list[index].node) == type) {
            head = index;
            links++;
        }
    }
    return links >= (is_code ? LINKS_OF_CODE_CHAIN : LINKS_OF_CHAIN) ? head : 0;
}

static void stop_at(struct search *search, uint32_t index)
{
    struct candidate *candidate = &search->candidates->list.items[index];

    search->candidates->list.count = index + 1;
    if (candidate->role != NODE_INTERNAL)
        candidate->state = CANDIDATE_HOLDER;
}

/* Such as the buffer of a BytesIO. The object that has it makes a better holder, if that has a name. */
static bool is_nameless_field(const struct candidates *candidates, const struct subject *subject,
                              const struct candidate *candidate)
{
    const struct candidate *owner = &candidates->list.items[candidate->parent];

    return owner->role == NODE_PLAIN && path_step_to(subject->paths, candidate->node).kind == STEP_TYPE &&
           !path_step_to(subject->paths, owner->node).is_nameless;
}

/* Whether the search found that nearly all of a collection is in another, which is a named field of one element. */
static bool has_named_pile(const struct search *search, uint32_t index)
{
    const struct candidates *candidates = search->candidates;
    const struct candidate *list = candidates->list.items;

    for (size_t inner = index + 1; inner < candidates->list.count; inner++)
        if (list[inner].state == CANDIDATE_HOLDER && list[inner].role == NODE_COLLECTION &&
            list[candidates_named(candidates, list[inner].parent)].role != NODE_COLLECTION &&
            is_nearly_all(list[inner].weight, list[index].weight) &&
            !is_nameless_field(candidates, search->subject, &list[inner]))
            return true;
    return false;
}

/* Whether most of a layer of a model is not its weights, but collections such as its hooks and what they gather. */
static bool is_mostly_piles(const struct search *search, uint32_t index)
{
    const struct candidates *candidates = search->candidates;
    uint64_t weight = 0;

    for (size_t inner = index + 1; inner < candidates->list.count; inner++) {
        const struct candidate *candidate = &candidates->list.items[inner];

        if (candidate->state == CANDIDATE_HOLDER && candidate->role == NODE_COLLECTION)
            weight += candidate->weight;
    }
    return weight >= candidates->list.items[index].weight / 2;
}

static void visit(struct search *search, uint32_t node, uint32_t parent, unsigned depth);

static void visit_children(struct search *search, uint32_t index, unsigned depth)
{
    struct candidate opened = search->candidates->list.items[index];
    AUTO_FREE_VECTOR struct weighed_nodes children = {0};

    list_children(search, opened.node, &children);
    if (opened.role == NODE_NAMESPACE)
        children.list.count = MIN(children.list.count, index ? MOST_VARIABLES : MOST_ROOTS);
    else if (opened.role == NODE_COLLECTION)
        children.list.count = children.list.count && is_nearly_all(children.list.items->weight, opened.weight);
    else if (children.list.count > MOST_FIELDS)
        children.list.count = 0;
    VECTOR_EACH (child, &children.list)
        if (!search->chain_head)
            visit(search, child->node, index, depth + 1);
}

static uint32_t add_candidate(struct search *search, uint32_t node, uint32_t parent, enum node_role role)
{
    struct candidates *candidates = search->candidates;
    bool is_in_coroutine = candidates->list.items[parent].is_in_coroutine ||
                           (search->lifts_coroutines && subject_has_trait(search->subject, node, TRAIT_COROUTINE));

    *VECTOR_ADD(&candidates->list) = (struct candidate){.node = node,
                                                        .parent = parent,
                                                        .role = role,
                                                        .is_in_coroutine = is_in_coroutine,
                                                        .weight = weight_of(search, node)};
    return (uint32_t)candidates->list.count - 1;
}

static void visit(struct search *search, uint32_t node, uint32_t parent, unsigned depth)
{
    struct candidates *candidates = search->candidates;
    enum node_role role = paths_role(search->subject->paths, node);
    enum node_role outer_role = candidates->list.items[candidates_named(candidates, parent)].role;
    bool is_native =
        !subject_block(search->subject, node)->is_object && role != NODE_NAMESPACE && role != NODE_INTERNAL;

    /* The native memory behind an object has no better name than the object. */
    if (is_native && outer_role != NODE_NAMESPACE)
        return;
    uint32_t index = add_candidate(search, node, parent, role);
    if (role == NODE_PLAIN && !is_native)
        search->chain_head = find_chain_head(search, index);
    if (search->chain_head)
        return;
    bool is_whole = subject_has_trait(search->subject, node, TRAIT_WHOLE);
    bool is_layer = is_whole && path_is_torch_module(path_type(search->subject->paths, node));
    if (is_native || (is_whole && !is_layer) || depth == MOST_DEPTH ||
        (index >= MOST_CANDIDATES && role != NODE_NAMESPACE)) {
        stop_at(search, index);
        return;
    }
    if (index < MOST_CANDIDATES)
        visit_children(search, index, depth);
    if (search->chain_head == index) {
        search->chain_head = 0;
        stop_at(search, index);
        return;
    }
    if (search->chain_head)
        return;
    if (is_layer ? !is_mostly_piles(search, index) : role == NODE_COLLECTION && !has_named_pile(search, index))
        stop_at(search, index);
}

void candidates_search(struct candidates *candidates, const struct subject *subject)
{
    uint32_t count = (uint32_t)subject->map->blocks.count;
    AUTO_FREE_VECTOR struct weighed_nodes coroutines = {0};
    AUTO_FREE uint32_t *weights = subject_compact_sizes(subject, NULL, count);

    sum_weights(weights, subject->paths->previous, count);
    AUTO_FREE uint32_t *first_child = memory_allocate(count, sizeof *first_child);
    AUTO_FREE uint32_t *next_sibling = memory_allocate(count, sizeof *next_sibling);
    struct search search = {candidates, subject, weights, first_child, next_sibling, false, 0};

    link_large_nodes(&search, &coroutines, count);
    /* Where coroutines pile up, the collection that has them is the better answer. */
    search.lifts_coroutines = coroutines.list.count <= MOST_ROOTS;
    *VECTOR_ADD(&candidates->list) = (struct candidate){.role = NODE_NAMESPACE};
    visit_children(&search, 0, 0);
    VECTOR_EACH (coroutine, &coroutines.list)
        if (search.lifts_coroutines)
            visit_children(&search, add_candidate(&search, coroutine->node, 0, NODE_NAMESPACE), 0);
}

static void index_candidates(struct candidates *candidates, size_t node_count)
{
    candidates->is_listed = memory_allocate(node_count / NBBY + 1, 1);
    for (uint32_t index = 1; index < candidates->list.count; index++) {
        uint32_t node = candidates->list.items[index].node;

        candidates->is_listed[node / NBBY] |= 1 << node % NBBY;
        map_put(&candidates->index_of_node, node, index);
    }
}

static void note_retained(struct candidates *candidates, const struct subject *subject,
                          const struct dominator_tree *tree, const uint32_t *retained)
{
    for (uint32_t position = 1; position < tree->count; position++) {
        uint32_t index = candidates_find(candidates, tree->nodes[position]);

        if (index)
            candidates->list.items[index].retained = subject_expand(subject, retained[position]);
    }
}

/* What is known of the holders inside a candidate. */
struct inner_holders {
    uint64_t retained;
    bool has_clear_one; /* one of them is an answer in itself: it is large, and retains most of its weight */
};

void candidates_settle(struct candidates *candidates, const struct subject *subject, const struct dominator_tree *tree,
                       const uint32_t *retained)
{
    struct candidate *list = candidates->list.items;
    AUTO_FREE struct inner_holders *inside = memory_allocate(candidates->list.count, sizeof *inside);

    index_candidates(candidates, subject->map->blocks.count);
    note_retained(candidates, subject, tree, retained);
    for (size_t index = candidates->list.count - 1; index; index--) {
        struct candidate *candidate = &list[index];
        struct inner_holders inner = inside[index];
        bool is_instance = candidate->role != NODE_NAMESPACE && candidate->role != NODE_INTERNAL &&
                           !subject_has_trait(subject, candidate->node, TRAIT_CODE);

        if (is_instance && !inner.has_clear_one && candidate->retained >= 2 * inner.retained)
            candidate->state = CANDIDATE_HOLDER;
        if (candidate->state == CANDIDATE_HOLDER && is_nameless_field(candidates, subject, candidate)) {
            inner = (struct inner_holders){0};
        } else if (candidate->state == CANDIDATE_HOLDER) {
            inner.retained = candidate->retained;
            inner.has_clear_one = candidate->retained >= MAX(LEAST_HOLDER_BYTES, candidate->weight / 2);
        }
        inside[candidate->parent].retained += inner.retained;
        inside[candidate->parent].has_clear_one |= inner.has_clear_one;
    }
    for (size_t index = 1; index < candidates->list.count; index++)
        if (list[list[index].parent].state != CANDIDATE_OPEN)
            list[index].state = CANDIDATE_IGNORED;
}

void candidates_deinit(struct candidates *candidates)
{
    VECTOR_FREE(&candidates->list);
    map_deinit(&candidates->index_of_node);
    free(candidates->is_listed);
    candidates->is_listed = NULL;
}
