#include "daemon/inspect/verdicts.h"

enum {
    BLOCKS_PER_PAGE = 1 << 16,
    MAX_NAMED_GLOBALS = 1000,
    MAX_WRAPPING = 1 << 13, /* what a pool adds to a block that it takes from malloc just to pass it on */
    UNREACHED = VERDICTS,
    IN_CLIQUE,
};

/* Pointers are followed in this order, so that a block is explained by the best kind that leads to it. */
enum strength { STRENGTH_START, STRENGTH_LINK, STRENGTH_INSIDE };

struct mark {
    uint32_t holder; /* a place in `order` plus one, or an index of a root pointer */
    uint8_t verdict;
    bool held_by_root;
} __attribute__((packed));

struct marking {
    struct inspected *inspected;
    const struct graph *graph;
    struct mark *marks; /* by block */
    uint32_t *order;    /* the blocks as they were reached */
    size_t count;

    struct interner roots;
    uint64_t least_named; /* what a global must hold to be named */
    VECTOR(struct scanned_block) page;
    size_t pages;
    int64_t now_ms;
};

static enum strength strength_of(const struct graph *graph, uint32_t pointer)
{
    const struct graph_node *node = &graph->nodes[pointer >> POINTER_PLACE_BITS];
    unsigned place = 1U << (pointer & ((1 << POINTER_PLACE_BITS) - 1));

    return node->links & place ? STRENGTH_LINK : node->starts & place ? STRENGTH_START : STRENGTH_INSIDE;
}

static void reach(struct marking *marking, uint32_t block, struct mark mark)
{
    marking->marks[block] = mark;
    marking->order[marking->count++] = block;
}

/* Breadth first, from the blocks in `order` from `first` on. */
static void spread(struct marking *marking, size_t first, enum strength weakest, uint8_t unreached,
                   enum verdict verdict)
{
    const struct graph *graph = marking->graph;

    for (size_t place = first; place < marking->count; place++) {
        const struct graph_node *node = &graph->nodes[marking->order[place]];

        for (uint32_t index = node->first_pointer; index < node[1].first_pointer; index++) {
            uint32_t pointer = graph->pointers.items[index];

            if (marking->marks[pointer >> POINTER_PLACE_BITS].verdict == unreached &&
                strength_of(graph, pointer) <= weakest)
                reach(marking, pointer >> POINTER_PLACE_BITS, (struct mark){(uint32_t)place + 1, verdict, false});
        }
    }
}

/* A global says more than a stack, and that more than memory with no name. */
static void mark_from_roots(struct marking *marking, enum strength weakest, enum verdict verdict)
{
    const struct graph *graph = marking->graph;

    for (int pass = 0; pass < 2; pass++) {
        VECTOR_EACH (root, &graph->root_pointers) {
            uint32_t block = root->pointer >> POINTER_PLACE_BITS;

            if (marking->marks[block].verdict == UNREACHED &&
                (pass || graph->sources.items[root->source].kind == ROOT_GLOBAL) &&
                strength_of(graph, root->pointer) <= weakest)
                reach(marking, block, (struct mark){(uint32_t)(root - graph->root_pointers.items), verdict, true});
        }
    }
    spread(marking, 0, weakest, UNREACHED, verdict);
}

/* An unreached block of a doubted heap may have been freed unseen. It and what it holds are left out of the scan. */
static void leave_out_doubted(struct marking *marking)
{
    const struct graph *graph = marking->graph;
    size_t first = marking->count;

    for (uint32_t block = 0; block < graph->sorted_blocks.count; block++)
        if (marking->marks[block].verdict == UNREACHED && !graph->nodes[block].is_container &&
            accounts_heap_of(marking->inspected->accounts, &graph->sorted_blocks.blocks[block])->is_doubted)
            reach(marking, block, (struct mark){.verdict = VERDICT_UNSCANNED});
    spread(marking, first, STRENGTH_INSIDE, UNREACHED, VERDICT_UNSCANNED);
    marking->count = first;
}

/* As in Memcheck: each block that is still unreached leads a clique, and takes over any earlier one that it points to.
 */
static void find_leaders(struct marking *marking)
{
    const struct graph *graph = marking->graph;
    uint32_t *stack = marking->order + marking->count;

    for (uint32_t leader = 0; leader < graph->sorted_blocks.count; leader++) {
        size_t depth = 0;

        if (marking->marks[leader].verdict != UNREACHED || graph->nodes[leader].is_container)
            continue;
        marking->marks[leader].verdict = VERDICT_LOST;
        for (stack[depth++] = leader; depth;) {
            const struct graph_node *node = &graph->nodes[stack[--depth]];

            for (uint32_t index = node->first_pointer; index < node[1].first_pointer; index++) {
                uint32_t block = graph->pointers.items[index] >> POINTER_PLACE_BITS;
                uint8_t *verdict = &marking->marks[block].verdict;

                if (*verdict == UNREACHED)
                    stack[depth++] = block;
                if (*verdict == UNREACHED || (*verdict == VERDICT_LOST && block != leader))
                    *verdict = IN_CLIQUE;
            }
        }
    }
}

static void mark_lost(struct marking *marking)
{
    size_t first = marking->count;

    find_leaders(marking);
    for (uint32_t block = 0; block < marking->graph->sorted_blocks.count; block++)
        if (marking->marks[block].verdict == VERDICT_LOST)
            reach(marking, block, (struct mark){.verdict = VERDICT_LOST});
    spread(marking, first, STRENGTH_INSIDE, IN_CLIQUE, VERDICT_INDIRECT);
}

/* An arena is its pool's. A block that only wraps another shares that one's fate. */
static void mark_containers(struct marking *marking)
{
    const struct sorted_blocks *sorted_blocks = &marking->graph->sorted_blocks;

    for (size_t index = sorted_blocks->count; index--;) {
        const struct live_block *block = &sorted_blocks->blocks[index];

        if (!marking->graph->nodes[index].is_container)
            continue;
        bool wraps = block->size - block[1].size <= MAX_WRAPPING &&
                     marking->marks[index + 1].verdict != VERDICT_UNSCANNED &&
                     accounts_counter_set(marking->inspected->accounts, block->counter_set)->key.pool;
        reach(marking, (uint32_t)index,
              wraps ? marking->marks[index + 1] : (struct mark){.verdict = VERDICT_REACHABLE});
    }
}

static int compare_descending(const void *left, const void *right)
{
    return (*(const uint64_t *)left < *(const uint64_t *)right) - (*(const uint64_t *)left > *(const uint64_t *)right);
}

/* For the first `count` in `order`: the bytes of a block and of all that it holds. The caller frees them. */
static uint64_t *weigh(struct marking *marking, size_t count)
{
    const struct graph *graph = marking->graph;
    uint64_t *weights = memory_allocate(count + 1, sizeof *weights);
    VECTOR(uint64_t) of_globals = {0};

    for (size_t place = count; place--;) {
        const struct mark *mark = &marking->marks[marking->order[place]];

        weights[place] += graph->sorted_blocks.blocks[marking->order[place]].size;
        if (!mark->held_by_root && mark->holder)
            weights[mark->holder - 1] += weights[place];
        else if (mark->held_by_root &&
                 graph->sources.items[graph->root_pointers.items[mark->holder].source].kind == ROOT_GLOBAL)
            *VECTOR_ADD(&of_globals) = weights[place];
    }
    if (of_globals.count > MAX_NAMED_GLOBALS) {
        qsort(of_globals.items, of_globals.count, sizeof *of_globals.items, compare_descending);
        marking->least_named = of_globals.items[MAX_NAMED_GLOBALS - 1];
    }
    VECTOR_FREE(&of_globals);
    return weights;
}

static uint32_t save_root(struct marking *marking, const struct root_pointer *pointer, uint64_t weight)
{
    struct inspected *inspected = marking->inspected;
    struct root_row root;
    size_t known = marking->roots.strings.count;

    memcpy(&root, &marking->graph->sources.items[pointer->source], sizeof root);
    const struct loaded_module *module =
        root.kind == ROOT_GLOBAL && weight >= marking->least_named && known < (size_t)MAX_NAMED_GLOBALS * 2
            ? modules_find(&inspected->process->modules, pointer->address)
            : NULL;
    if (module) {
        stack_table_lock(inspected->process->modules.stack_table);
        root.address_id = stack_table_find_address(inspected->process->modules.stack_table, module->row.binary_id,
                                                   pointer->address - module->bias);
        stack_table_unlock(inspected->process->modules.stack_table);
    }
    uint64_t key[] = {root.kind,          root.binary_id, root.address_id,
                      (uint32_t)root.tid, root.stack_id,  root.stack_id ? 0 : root.start};
    uint32_t number = interner_add(&marking->roots, key, sizeof key);
    if (number > known)
        batch_put_root(inspected->rows, inspected->process->row.id, number, &root);
    return number;
}

static void flush_page(struct marking *marking)
{
    if (marking->page.count)
        batch_put_scan_page(marking->inspected->rows, marking->inspected->process->row.id, marking->pages++,
                            marking->page.items, marking->page.count);
    marking->page.count = 0;
}

static void save_block(struct marking *marking, uint64_t size, uint32_t counter_set, uint32_t allocated_ms,
                       struct mark mark)
{
    *VECTOR_ADD(&marking->page) =
        (struct scanned_block){size,         marking->now_ms - (uint32_t)((uint32_t)marking->now_ms - allocated_ms),
                               counter_set,  mark.holder,
                               mark.verdict, mark.held_by_root};
    if (marking->page.count == BLOCKS_PER_PAGE)
        flush_page(marking);
}

/* The program's mappings are roots themselves. */
static void save_mapping(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first)
{
    (void)start;
    (void)end;
    if (is_first && block->counter_set < BACKING_COUNTER_SET)
        save_block(context, block->size, block->counter_set, block->allocated_ms,
                   (struct mark){.verdict = VERDICT_REACHABLE});
}

void verdicts_save(struct inspected *inspected, struct graph *graph, struct scan_row scan)
{
    size_t count = graph->sorted_blocks.count;
    AUTO_FREE struct mark *marks = memory_resize(NULL, count + 1, sizeof *marks);
    AUTO_FREE uint32_t *order = memory_resize(NULL, count + 1, sizeof *order);
    struct marking marking = {
        .inspected = inspected, .graph = graph, .marks = marks, .order = order, .now_ms = inspected->accounts->ms};

    for (size_t index = 0; index < count; index++)
        marks[index] = (struct mark){.verdict = UNREACHED};
    mark_from_roots(&marking, STRENGTH_START, VERDICT_REACHABLE);
    if (graph->has_python)
        mark_from_roots(&marking, STRENGTH_LINK, VERDICT_REACHABLE);
    mark_from_roots(&marking, STRENGTH_INSIDE, VERDICT_POSSIBLE);
    leave_out_doubted(&marking);
    mark_lost(&marking);
    size_t weighed = marking.count;
    mark_containers(&marking);
    graph_forget_pointers(graph);
    AUTO_FREE uint64_t *weights = weigh(&marking, weighed);

    scan.took_ms = timebase_now_ms() - scan.ms;
    batch_put_scan(inspected->rows, &scan);
    for (size_t place = 0; place < marking.count; place++) {
        const struct live_block *block = &graph->sorted_blocks.blocks[order[place]];
        struct mark mark = marks[order[place]];

        if (mark.held_by_root)
            mark.holder = save_root(&marking, &graph->root_pointers.items[mark.holder],
                                    place < weighed ? weights[place] : block->size);
        save_block(&marking, block->size, block->counter_set, block->allocated_ms, mark);
    }
    mappings_visit(&inspected->accounts->mappings, save_mapping, &marking);
    flush_page(&marking);
    VECTOR_FREE(&marking.page);
    interner_deinit(&marking.roots);
}
