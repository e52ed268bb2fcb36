#include "scan/verdicts.h"

/* The most that a pool adds to a block that it takes from malloc just to pass it on. */
enum { MOST_WRAPPER_BYTES = 1 << 13 };

/* The states of a block that has no verdict yet. */
enum { UNREACHED = VERDICTS, HELD_BY_LOST };

/* The search follows the stronger kinds of pointer first, so that each block is explained by the best that it has. */
enum pointer_strength { POINTER_INTERIOR, POINTER_GC_LINK, POINTER_TO_START };

static bool is_as_strong(const struct graph *graph, uint32_t pointer, enum pointer_strength weakest)
{
    const struct graph_node *node = &graph->nodes[pointer_block(pointer)];
    unsigned place = 1U << (pointer % (1 << POINTER_PLACE_BITS));

    if (node->gc_links & place)
        return weakest != POINTER_TO_START;
    return node->starts & place || weakest == POINTER_INTERIOR;
}

static bool is_unreached_leaf(const struct verdict_list *list, const struct graph *graph, uint32_t block)
{
    return list->by_block[block].verdict == UNREACHED && !graph->nodes[block].is_container;
}

static void append(struct verdict_list *list, uint32_t block, struct block_verdict verdict)
{
    list->by_block[block] = verdict;
    list->order[list->count++] = block;
}

/* Searches breadth first from the blocks at position `first` and later. Each block that it finds in the state `pending`
 * gets `verdict`. */
static void follow_pointers(struct verdict_list *list, const struct graph *graph, size_t first,
                            enum pointer_strength weakest, uint8_t pending, enum verdict verdict)
{
    for (size_t position = first; position < list->count; position++) {
        const struct graph_node *node = &graph->nodes[list->order[position]];

        for (uint32_t index = node->first_pointer; index < node[1].first_pointer; index++) {
            uint32_t pointer = graph->pointers.items[index];

            if (list->by_block[pointer_block(pointer)].verdict == pending && is_as_strong(graph, pointer, weakest))
                append(list, pointer_block(pointer), (struct block_verdict){(uint32_t)position + 1, verdict, false});
        }
    }
}

/* Globals go first, since a global's name tells the user more than a stack or an address does. */
static void follow_roots(struct verdict_list *list, const struct graph *graph, enum pointer_strength weakest,
                         enum verdict verdict)
{
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t index = 0; index < graph->root_pointers.count; index++) {
            const struct root_pointer *found = &graph->root_pointers.items[index];

            if (list->by_block[pointer_block(found->pointer)].verdict == UNREACHED &&
                (pass > 0 || graph->roots.items[found->root].kind == ROOT_GLOBAL) &&
                is_as_strong(graph, found->pointer, weakest))
                append(list, pointer_block(found->pointer), (struct block_verdict){index, verdict, true});
        }
    }
    follow_pointers(list, graph, 0, weakest, UNREACHED, verdict);
}

/* An unreached block of a doubted heap may have been freed unseen, so it and what it holds are left out of the list. */
static void leave_out_doubted(struct verdict_list *list, const struct graph *graph)
{
    size_t first = list->count;
    bool has_doubted = false;

    VECTOR_EACH (source, &graph->sources->heaps)
        has_doubted |= source->is_doubted;
    for (uint32_t block = 0; has_doubted && block < graph->block_count; block++)
        if (is_unreached_leaf(list, graph, block) && block_source_of(graph->sources, &graph->blocks[block])->is_doubted)
            append(list, block, (struct block_verdict){.verdict = VERDICT_UNSCANNED});
    follow_pointers(list, graph, first, POINTER_INTERIOR, UNREACHED, VERDICT_UNSCANNED);
    list->count = first;
}

/* As in Memcheck, this calls the block lost, and the unreached blocks that it leads to HELD_BY_LOST. A block that was
 * called lost before is taken over if one of these points to it. The unused end of `order` serves as the stack. */
static void claim_as_lost(struct verdict_list *list, const struct graph *graph, uint32_t lost)
{
    uint32_t *stack = list->order + list->count;
    size_t depth = 1;

    stack[0] = lost;
    list->by_block[lost].verdict = VERDICT_LOST;
    while (depth) {
        const struct graph_node *node = &graph->nodes[stack[--depth]];

        for (uint32_t index = node->first_pointer; index < node[1].first_pointer; index++) {
            uint32_t block = pointer_block(graph->pointers.items[index]);
            uint8_t verdict = list->by_block[block].verdict;

            if (verdict == UNREACHED)
                stack[depth++] = block;
            if (verdict == UNREACHED || (verdict == VERDICT_LOST && block != lost))
                list->by_block[block].verdict = HELD_BY_LOST;
        }
    }
}

static void add_lost(struct verdict_list *list, const struct graph *graph)
{
    size_t first = list->count;

    for (uint32_t block = 0; block < graph->block_count; block++)
        if (is_unreached_leaf(list, graph, block))
            claim_as_lost(list, graph, block);
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (list->by_block[block].verdict == VERDICT_LOST)
            append(list, block, (struct block_verdict){.verdict = VERDICT_LOST});
    follow_pointers(list, graph, first, POINTER_INTERIOR, HELD_BY_LOST, VERDICT_INDIRECT);
}

/* A container is reachable, as its pool's arena, unless a pool took it only to wrap one block. Then it gets the verdict
 * and the holder of that block, which is the next by address. That may be a wrapper too, so the loop runs backwards. */
static void add_containers(struct verdict_list *list, const struct graph *graph)
{
    list->first_container = list->count;
    for (size_t next = graph->block_count; next > 0; next--) {
        const struct scan_block *block = &graph->blocks[next - 1];

        if (!graph->nodes[next - 1].is_container)
            continue;
        bool is_wrapper = block->size - graph->blocks[next].size <= MOST_WRAPPER_BYTES &&
                          list->by_block[next].verdict != VERDICT_UNSCANNED &&
                          block_describe(graph->sources, block).pool != HEAP_NONE;
        append(list, (uint32_t)next - 1,
               is_wrapper ? list->by_block[next] : (struct block_verdict){.verdict = VERDICT_REACHABLE});
    }
}

void verdict_list_init(struct verdict_list *list, const struct graph *graph)
{
    *list = (struct verdict_list){.by_block = memory_resize(NULL, graph->block_count + 1, sizeof *list->by_block),
                                  .order = memory_resize(NULL, graph->block_count + 1, sizeof *list->order)};
    for (size_t block = 0; block < graph->block_count; block++)
        list->by_block[block] = (struct block_verdict){.verdict = UNREACHED};
    follow_roots(list, graph, POINTER_TO_START, VERDICT_REACHABLE);
    if (graph->has_gc_links)
        follow_roots(list, graph, POINTER_GC_LINK, VERDICT_REACHABLE);
    follow_roots(list, graph, POINTER_INTERIOR, VERDICT_POSSIBLE);
    leave_out_doubted(list, graph);
    add_lost(list, graph);
    add_containers(list, graph);
}

void verdict_list_deinit(struct verdict_list *list)
{
    free(list->by_block);
    free(list->order);
}

uint64_t *verdict_list_sum_held_bytes(const struct verdict_list *list, const struct graph *graph)
{
    uint64_t *bytes = memory_allocate(list->first_container, sizeof *bytes);

    for (size_t next = list->first_container; next > 0; next--) {
        uint32_t block = list->order[next - 1];
        const struct block_verdict *verdict = &list->by_block[block];

        bytes[next - 1] += graph->blocks[block].size;
        if (!verdict->held_by_root && verdict->holder)
            bytes[verdict->holder - 1] += bytes[next - 1];
    }
    return bytes;
}
