#include "snapshot/graph/edges.h"

#include "snapshot/graph/stale_fields.h"
#include "snapshot/graph/thread_words.h"
#include "snapshot/python/references.h"

enum {
    LONGEST_OBJECT_PREFIX = 64,
    /* A block's only pointer may lead this far into it, to align it or to reach a base class. */
    NEAR_BYTES = 4096 + 64,
    BATCH = 32,
    NEARBY_BYTES = 1 << 16,
    RECENT_EDGES = 1 << 12,
    LARGEST_COUNT = 1 << 29,
};

struct edge_reader {
    struct draft_graph *draft;
    const struct heap_map *map;
    uint32_t node; /* the block that is being read, or 0 for the roots */
    const struct stale_fields *stale_fields;
    size_t most_edges;
    bool is_full;
    /* The items of a set or a shuffled list lie all over the heap, so they are looked up in batches. */
    uint64_t targets[BATCH];
    enum reference_kind kinds[BATCH];
    size_t waiting;
    /* A long list may have the same few items over and over, and each needs only one edge. */
    struct {
        uint32_t node;
        uint32_t edge;
    } recent[RECENT_EDGES];
};

/* A pointer to a chunk's header leads into the last word of the block before it. */
static bool may_be_chunk_header(const struct heap_map *map, const struct heap_block *block, uint64_t offset)
{
    return block->origin == ORIGIN_MALLOC && offset + WORD == heap_map_size(map, block);
}

/* Returns the edge for a word that may be a pointer into a block, or 0 if it is too unlikely to keep the block. The low
 * bits of a pointer to an object may be flags, as where PyTorch's C++ tensor owns its Python object. */
static uint32_t weigh_pointer(const struct heap_map *map, uint32_t node, uint64_t target, enum reference_kind kind)
{
    const struct heap_block *block = &map->blocks.items[node];
    uint64_t offset = target - heap_block_address(block);

    if (block->is_object)
        return target - heap_block_object(block) < WORD ? edge_make(node, kind) : 0;
    if (!offset)
        return edge_make(node, block->is_part ? REFERENCE_DOUBTFUL : kind);
    bool is_near = offset <= NEAR_BYTES || block->origin == ORIGIN_GUESSED;
    if (kind == REFERENCE_DOUBTFUL || block->is_part || !is_near || may_be_chunk_header(map, block, offset))
        return 0;
    return edge_make(node, offset <= BLOCK_HEADER_BYTES ? kind : REFERENCE_DOUBTFUL);
}

/* A counted reference may lead to an object that was not recognised, or to a new one in a block that has been freed. */
static uint32_t weigh_counted(struct edge_reader *reader, uint32_t node, uint64_t target)
{
    const struct heap_block *block = &reader->map->blocks.items[node];

    if (block->is_object && target == heap_block_object(block)) {
        reader->draft->unexplained[node]--;
        return edge_make(node, REFERENCE_COUNTED);
    }
    if (block->is_object || block->is_part)
        return 0;
    bool may_be_object = target - heap_block_address(block) <= LONGEST_OBJECT_PREFIX || block->origin == ORIGIN_GUESSED;
    return may_be_object ? edge_make(node, REFERENCE_CERTAIN) : 0;
}

static bool has_recent_edge(const struct edge_reader *reader, uint32_t edge)
{
    return reader->recent[edge % RECENT_EDGES].edge == edge && reader->recent[edge % RECENT_EDGES].node == reader->node;
}

/* Counts a reference, and returns its edge or 0. A global is a root, so it needs no edge. */
static uint32_t resolve(struct edge_reader *reader, uint64_t target, enum reference_kind kind)
{
    uint32_t node = heap_map_may_hold(reader->map, target) ? heap_map_find(reader->map, target) : 0;
    const struct heap_block *block = &reader->map->blocks.items[node];
    uint32_t edge = edge_make(node, kind);

    if (!node || block->origin == ORIGIN_GLOBAL || block->is_free)
        return 0;
    if (kind == REFERENCE_COUNTED)
        edge = weigh_counted(reader, node, target);
    else if (kind != REFERENCE_CERTAIN)
        edge = weigh_pointer(reader->map, node, target, kind);
    if (node == reader->node)
        return 0;
    /* The collector's lists lead to the header in front of an object, and keep nothing. A vector's pointer to its end
     * says no more than the one to its start. */
    if (!edge && target >= heap_block_object(block) && !has_recent_edge(reader, edge_make(node, REFERENCE_POSSIBLE)))
        reader->draft->marks[node] |= MARK_MENTIONED;
    return edge;
}

static void store_edge(struct edge_reader *reader, uint32_t edge)
{
    struct object_graph *graph = reader->draft->graph;

    if (!edge || has_recent_edge(reader, edge))
        return;
    reader->recent[edge % RECENT_EDGES].edge = edge;
    reader->recent[edge % RECENT_EDGES].node = reader->node;
    if (graph->edges.count < reader->most_edges)
        *VECTOR_ADD(&graph->edges) = edge;
    else
        reader->is_full = true;
}

static void store_waiting_edges(struct edge_reader *reader)
{
    for (size_t index = 0; index < reader->waiting; index++)
        store_edge(reader, resolve(reader, reader->targets[index], reader->kinds[index]));
    reader->waiting = 0;
}

static void add_edge(void *context, uint64_t target, enum reference_kind kind)
{
    struct edge_reader *reader = context;

    reader->targets[reader->waiting] = target;
    reader->kinds[reader->waiting] = kind;
    if (++reader->waiting < BATCH)
        return;
    if (reader->targets[BATCH - 1] - reader->targets[0] > NEARBY_BYTES)
        heap_map_prefetch(reader->map, reader->targets, BATCH);
    store_waiting_edges(reader);
}

static void read_object(struct edge_reader *reader, const struct heap_block *block)
{
    struct draft_graph *draft = reader->draft;
    int64_t count = python_visit_references(draft->python, block, add_edge, reader);

    if (count == PYTHON_COUNT_CHANGED)
        draft->marks[reader->node] |= MARK_DIED | MARK_UNCOUNTED;
    else if (count < 0 || count > LARGEST_COUNT)
        draft->marks[reader->node] |= MARK_UNCOUNTED;
    else
        draft->unexplained[reader->node] += (int32_t)count;
}

static void add_words(struct edge_reader *reader, const uint64_t *words, size_t count, enum reference_kind kind)
{
    uint64_t lowest = reader->map->lowest;
    uint64_t extent = reader->map->extent;

    for (size_t index = 0; index < count; index++)
        if (words[index] - lowest < extent)
            add_edge(reader, words[index], kind);
}

static void add_fields(struct edge_reader *reader, const struct heap_block *block, const uint64_t *words)
{
    for (uint32_t index = 0; index < block->words; index++) {
        uint32_t edge = resolve(reader, words[index], REFERENCE_POSSIBLE);

        if (edge && stale_fields_has(reader->stale_fields, block->type, index))
            edge = edge_make(edge_node(edge), REFERENCE_DOUBTFUL);
        store_edge(reader, edge);
    }
}

static void read_words(struct edge_reader *reader, const struct heap_block *block)
{
    struct memory_source *source = reader->draft->python->source;
    enum reference_kind kind = block->is_data ? REFERENCE_DOUBTFUL : REFERENCE_POSSIBLE;
    uint64_t start = heap_block_address(block);

    if (block->words <= SMALL_BLOCK_WORDS) {
        uint64_t words[SMALL_BLOCK_WORDS];

        memory_source_read(source, start, words, (size_t)block->words * WORD);
        if (reader->map->types.items[block->type].kind == TYPE_CLASS)
            add_fields(reader, block, words);
        else
            add_words(reader, words, block->words, kind);
        return;
    }
    uint64_t end = start + heap_map_size(reader->map, block);
    for (struct word_run run = {.address = start}; memory_source_next_run(source, &run, end);)
        add_words(reader, run.words, run.count, kind);
}

/* A stale word may have cut one buffer into several guessed blocks. */
static void add_edge_to_next_piece(struct edge_reader *reader, const struct heap_block *block)
{
    uint64_t end = heap_block_address(block) + heap_map_size(reader->map, block);

    if (reader->node + 1 < reader->map->blocks.count && block[1].origin == ORIGIN_GUESSED &&
        heap_block_address(&block[1]) == end && !block[1].is_object)
        add_edge(reader, end, REFERENCE_DOUBTFUL);
}

static void add_frame_root(void *context, uint64_t target, enum reference_kind kind)
{
    struct edge_reader *reader = context;
    uint32_t edge = resolve(reader, target, kind);

    if (!edge)
        return;
    if (kind == REFERENCE_CERTAIN)
        reader->draft->unexplained[edge_node(edge)]--;
    VECTOR_ADD(&reader->draft->roots)->edge = edge;
}

/* Even the live part of a stack is full of stale words, so all of them are doubtful. */
static void add_thread_roots(void *context, const struct thread_words *words)
{
    struct edge_reader *reader = context;

    for (size_t index = 0; index < words->count; index++) {
        uint32_t edge = resolve(reader, words->words[index], REFERENCE_POSSIBLE);
        struct draft_root root = {edge_make(edge_node(edge), REFERENCE_DOUBTFUL), true, words->place};

        root.place.node = edge_node(edge);
        if (edge)
            *VECTOR_ADD(&reader->draft->roots) = root;
    }
}

static void add_tls_root(struct draft_graph *draft, uint64_t address, int32_t tid)
{
    uint32_t node = heap_map_find(draft->python->map, address);

    if (!node || draft_block(draft, node)->origin == ORIGIN_GLOBAL || draft->marks[node] & MARK_TLS)
        return;
    draft->marks[node] |= MARK_TLS;
    *VECTOR_ADD(&draft->roots) =
        (struct draft_root){edge_make(node, REFERENCE_DOUBTFUL), true, {node, tid, true, false}};
}

/* The main thread's TLS is not on its stack, but in blocks that the loader's globals lead to. They become roots, so
 * that what they keep is not charged to the loader. */
static void add_main_tls_roots(struct draft_graph *draft)
{
    struct memory_source *source = draft->python->source;

    VECTOR_EACH (thread, &source->threads) {
        const struct source_region *region = memory_source_region(source, thread->self);

        if (!region || region->kind == REGION_STACK)
            continue;
        for (uint64_t address = thread->self - LEAST_STATIC_TLS; address <= thread->self; address += WORD)
            add_tls_root(draft, address, thread->tid);
        /* The descriptor's second word leads to the table of the TLS of libraries that were opened later. */
        add_tls_root(draft, memory_source_word(source, thread->self + WORD), thread->tid);
    }
}

static bool is_needless(const struct draft_graph *draft, uint32_t edge)
{
    uint32_t node = edge_node(edge);

    if (edge_kind(edge) == REFERENCE_COUNTED || edge_kind(edge) == REFERENCE_CERTAIN)
        return false;
    return draft_block(draft, node)->is_object && draft->unexplained[node] <= 0 &&
           !(draft->marks[node] & MARK_UNCOUNTED);
}

/* Every instance keeps its class, but the class belongs to its module. So that edge becomes a doubtful one. */
static void weigh_edges(struct draft_graph *draft)
{
    const struct heap_map *map = draft->python->map;
    AUTO_FREE uint32_t *type_nodes = memory_allocate(map->types.count, sizeof *type_nodes);

    for (size_t type = 0; type < map->types.count; type++)
        if (map->types.items[type].kind == TYPE_PYTHON)
            type_nodes[type] = heap_map_find(map, map->types.items[type].address);
    for (uint32_t node = 1; node < draft->graph->node_count; node++) {
        uint32_t type_node = type_nodes[draft_block(draft, node)->type];

        DRAFT_EACH_EDGE (edge, draft, node) {
            if (is_needless(draft, *edge) || draft->marks[edge_node(*edge)] & MARK_TLS)
                *edge = 0;
            else if (edge_node(*edge) == type_node)
                *edge = edge_make(type_node, REFERENCE_DOUBTFUL);
        }
    }
    VECTOR_EACH (root, &draft->roots)
        draft->marks[edge_node(root->edge)] &= ~MARK_TLS;
    VECTOR_KEEP_IF(root, &draft->roots, !is_needless(draft, root->edge));
}

bool edges_read(struct draft_graph *draft, const struct python_frames *frames, size_t most_edges)
{
    struct object_graph *graph = draft->graph;
    CLEANUP(stale_fields_deinit) struct stale_fields stale_fields = {0};
    AUTO_FREE struct edge_reader *reader = memory_allocate(1, sizeof *reader);

    reader->draft = draft;
    reader->map = draft->python->map;
    reader->stale_fields = &stale_fields;
    stale_fields_find(&stale_fields, reader->map, draft->python->source);
    reader->most_edges = MIN(most_edges, UINT32_MAX);
    graph->node_count = (uint32_t)reader->map->blocks.count;
    graph->first_edge = memory_allocate(graph->node_count + 1, sizeof *graph->first_edge);
    draft->marks = memory_allocate(graph->node_count, sizeof *draft->marks);
    draft->unexplained = memory_allocate(graph->node_count, sizeof *draft->unexplained);
    VECTOR_RESERVE(&graph->edges, 1);

    python_frames_visit(frames, add_frame_root, reader);
    thread_words_visit_kernel(draft->python->source, add_thread_roots, reader);
    thread_words_visit(draft->python->source, add_thread_roots, reader);
    add_main_tls_roots(draft);
    for (reader->node = 1; reader->node < graph->node_count && !reader->is_full; reader->node++) {
        const struct heap_block *block = draft_block(draft, reader->node);

        if (block->is_object && !block->is_free)
            read_object(reader, block);
        else if (!block->is_part && !block->is_free)
            read_words(reader, block);
        if (block->origin == ORIGIN_GUESSED && !block->is_object && !block->is_part)
            add_edge_to_next_piece(reader, block);
        store_waiting_edges(reader);
        graph->first_edge[reader->node + 1] = (uint32_t)graph->edges.count;
    }
    if (reader->is_full)
        return false;
    weigh_edges(draft);
    return true;
}
