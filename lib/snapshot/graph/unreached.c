#include "snapshot/graph/unreached.h"

#include "snapshot/python/references.h"
#include "snapshot/python/types.h"

static bool is_unjudged(const struct draft_graph *draft, uint32_t node)
{
    return !(draft->marks[node] & (MARK_REACHED | MARK_JUDGED)) && !draft_block(draft, node)->is_free;
}

static bool is_unjudged_object(const struct draft_graph *draft, uint32_t node)
{
    return is_unjudged(draft, node) && draft_block(draft, node)->is_object;
}

static bool is_collectable(const struct draft_graph *draft, uint32_t node)
{
    return is_unjudged_object(draft, node) && !(draft->marks[node] & MARK_KEPT);
}

static void spread(struct draft_graph *draft, uint32_t node, edge_taker *take)
{
    draft->queue.count = 0;
    draft_spread(draft, node, take);
}

/* An extension's type may have a layout that is not known here, and still show its fields to the collector. So where
 * such a type takes part in collection, its pointers to other objects are taken to be counted. */
static void count_pointers(struct draft_graph *draft)
{
    for (uint32_t node = 1; node < draft->graph->node_count; node++) {
        if (!is_unjudged(draft, node))
            continue;
        const struct heap_block *block = draft_block(draft, node);
        const struct python_type *type = block->is_object ? python_type_of_block(draft->python, block) : NULL;
        bool is_traversed = type && type->flags & PYTHON_HAS_GC;

        DRAFT_EACH_EDGE (edge, draft, node) {
            if (edge_kind(*edge) != REFERENCE_POSSIBLE)
                continue;
            draft->marks[edge_node(*edge)] |= MARK_POINTED_TO;
            if (is_traversed && is_collectable(draft, edge_node(*edge)))
                draft->unexplained[edge_node(*edge)]--;
        }
    }
}

static bool take_as_kept(struct draft_graph *draft, uint32_t edge)
{
    if (!is_collectable(draft, edge_node(edge)))
        return false;
    draft->marks[edge_node(edge)] |= MARK_KEPT;
    return true;
}

static void mark_kept_objects(struct draft_graph *draft)
{
    count_pointers(draft);
    for (uint32_t node = 1; node < draft->graph->node_count; node++)
        if (is_collectable(draft, node) && (draft->unexplained[node] || draft->marks[node] & MARK_UNCOUNTED))
            spread(draft, node, take_as_kept);
}

static void count_reference(void *context, uint64_t target, enum reference_kind kind)
{
    struct draft_graph *draft = context;
    uint32_t node = kind == REFERENCE_COUNTED ? heap_map_find(draft->python->map, target) : 0;

    if (node && is_collectable(draft, node))
        draft->unexplained[node]--;
}

/* Counts and references that were read at different moments can add up by chance. Garbage does not change, so it adds
 * up a second time too. */
static void count_garbage_again(struct draft_graph *draft)
{
    memory_source_forget(draft->python->source);
    for (uint32_t node = 1; node < draft->graph->node_count; node++) {
        if (!is_collectable(draft, node))
            continue;
        int64_t count = python_visit_references(draft->python, draft_block(draft, node), count_reference, draft);

        if (count == PYTHON_COUNT_CHANGED)
            draft->marks[node] |= MARK_DIED;
        if (count <= 0 || count > INT32_MAX / 2)
            draft->marks[node] |= MARK_UNCOUNTED;
        else
            draft->unexplained[node] += (int32_t)count;
    }
    mark_kept_objects(draft);
}

static bool take_with_verdict(struct draft_graph *draft, uint32_t node, enum heap_verdict verdict)
{
    if (!is_unjudged(draft, node))
        return false;
    draft->marks[node] |= MARK_JUDGED;
    draft_block(draft, node)->verdict = verdict;
    return true;
}

static bool take_as_lost(struct draft_graph *draft, uint32_t edge)
{
    return take_with_verdict(draft, edge_node(edge), BLOCK_LOST);
}

static bool take_as_garbage(struct draft_graph *draft, uint32_t edge)
{
    return take_with_verdict(draft, edge_node(edge), BLOCK_GARBAGE);
}

static bool take_as_uncertain(struct draft_graph *draft, uint32_t edge)
{
    struct heap_block *block = draft_block(draft, edge_node(edge));

    if (block->verdict != BLOCK_LOST)
        return false;
    block->verdict = BLOCK_UNCERTAIN;
    return true;
}

void unreached_doubt(struct draft_graph *draft, uint32_t node)
{
    spread(draft, node, take_as_uncertain);
}

/* Its count says that something has a reference, but nothing does: an extension forgot to release it. */
static bool has_leaked_reference(const struct draft_graph *draft, uint32_t node)
{
    return is_unjudged_object(draft, node) && draft->unexplained[node] && !(draft->marks[node] & MARK_POINTED_TO);
}

/* Whether a block that neither garbage nor a leaked object leads to may be in use all the same. An object here is kept
 * through native memory, which its type may show to the collector. */
static bool is_unsure_leftover(const struct draft_graph *draft, uint32_t node)
{
    const struct heap_block *block = draft_block(draft, node);

    return block->is_object || block->is_part;
}

static bool may_be_in_use(const struct draft_graph *draft, uint32_t node)
{
    const struct heap_block *block = draft_block(draft, node);

    return draft->marks[node] & (MARK_MENTIONED | MARK_UNCOUNTED) || block->origin == ORIGIN_GUESSED ||
           (block->is_object && draft->unexplained[node] < 0);
}

/* In a process that runs, a part with no owner is an array that its owner has since replaced. */
static bool has_been_freed(const struct draft_graph *draft, uint32_t node)
{
    return draft->marks[node] & MARK_DIED || (draft_block(draft, node)->is_part && !(draft->marks[node] & MARK_JUDGED));
}

void unreached_judge(struct draft_graph *draft)
{
    uint32_t node_count = draft->graph->node_count;
    bool is_still = draft->python->source->is_still;

    mark_kept_objects(draft);
    if (!is_still && !draft->python->source->is_copy)
        count_garbage_again(draft);
    for (uint32_t node = 1; node < node_count; node++)
        if (has_leaked_reference(draft, node))
            spread(draft, node, take_as_lost);
    for (uint32_t node = 1; node < node_count; node++)
        if (is_collectable(draft, node))
            spread(draft, node, take_as_garbage);
    for (uint32_t node = 1; node < node_count; node++) {
        if (is_unjudged(draft, node))
            draft_block(draft, node)->verdict = BLOCK_LOST;
        if (is_unjudged_object(draft, node) && !is_still)
            DRAFT_EACH_EDGE (edge, draft, node)
                draft->marks[edge_node(*edge)] |= MARK_JUDGED * draft_block(draft, edge_node(*edge))->is_part;
    }
    for (uint32_t node = 1; node < node_count; node++) {
        if (draft_block(draft, node)->verdict == BLOCK_REACHABLE)
            continue;
        if (may_be_in_use(draft, node) || (is_unjudged(draft, node) && is_unsure_leftover(draft, node)))
            unreached_doubt(draft, node);
        if (!is_still && has_been_freed(draft, node))
            draft_block(draft, node)->is_free = true;
    }
}
