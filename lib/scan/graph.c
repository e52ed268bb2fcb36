#include "scan/graph.h"

#include "python/object.h"

enum { PAGE_BITS = 12, LARGE_BLOCK = 1 << 16, FIRST_SEARCH_STEP = 8 };

static bool is_scanned(const struct block_source *source)
{
    return source->block_count && source->traits.can_be_scanned && source->traits.is_host_memory && !source->is_sampled;
}

static void index_block(struct graph *graph, uint32_t index)
{
    const struct scan_block *block = &graph->blocks[index];
    uint64_t end = block_end(block);

    if (!graph->span)
        graph->lowest = block->address;
    graph->span = end - graph->lowest;
    if (block->size >= LARGE_BLOCK) {
        *VECTOR_ADD(&graph->large) = index;
        return;
    }
    for (uint64_t page = block->address >> PAGE_BITS; page <= (end - 1) >> PAGE_BITS; page++)
        if (!map_get(&graph->small_by_page, page))
            map_put(&graph->small_by_page, page, index + 1);
}

bool graph_init(struct graph *graph, const struct block_sources *sources, struct error *error)
{
    size_t count = 0;

    VECTOR_EACH (source, &sources->heaps)
        count += is_scanned(source) ? source->block_count : 0;
    if (count >= GRAPH_MAX_BLOCKS)
        return error_set(error, "it has more than %d live blocks", GRAPH_MAX_BLOCKS);
    struct scan_block *blocks = memory_resize(NULL, count + 1, sizeof *blocks);
    count = 0;
    for (size_t heap = 0; heap < sources->heaps.count; heap++)
        if (is_scanned(&sources->heaps.items[heap]))
            count += sources->lend(sources->context, (uint8_t)heap, blocks + count);
    *graph = (struct graph){.sources = sources, .blocks = blocks, .block_count = count};
    blocks_sort(sources, blocks, count);
    graph->nodes = memory_allocate(count + 1, sizeof *graph->nodes);
    for (uint32_t index = 0; index < count; index++) {
        graph->nodes[index].starts = 1;
        graph->nodes[index].is_container = index + 1 < count && blocks[index + 1].address < block_end(&blocks[index]);
        if (!graph->nodes[index].is_container)
            index_block(graph, index);
    }
    return true;
}

void graph_free_pointers(struct graph *graph)
{
    free(graph->nodes);
    graph->nodes = NULL;
    VECTOR_FREE(&graph->pointers);
    map_deinit(&graph->small_by_page);
    VECTOR_FREE(&graph->large);
}

void graph_deinit(struct graph *graph)
{
    graph_free_pointers(graph);
    if (graph->sources && graph->sources->take_back)
        graph->sources->take_back(graph->sources->context, graph->blocks, graph->block_count);
    free(graph->blocks);
    VECTOR_FREE(&graph->root_pointers);
    VECTOR_FREE(&graph->roots);
    *graph = (struct graph){0};
}

/* Returns the last block from `first` on that begins at or below `value`. That block is near, so the search widens from
 * `first`. This and the next search run for every pointer, and so use conditional moves in place of BINARY_SEARCH. */
static size_t find_near(const struct graph *graph, size_t first, uint64_t value)
{
    size_t step = FIRST_SEARCH_STEP;

    for (; first + step < graph->block_count && graph->blocks[first + step].address <= value; step *= 2)
        first += step;
    for (step /= 2; step; step /= 2)
        first += first + step < graph->block_count && graph->blocks[first + step].address <= value ? step : 0;
    return first;
}

static size_t find_large(const struct graph *graph, uint64_t value)
{
    size_t first = 0;

    for (size_t count = graph->large.count; count > 1; count -= count / 2)
        first += graph->blocks[graph->large.items[first + count / 2]].address <= value ? count / 2 : 0;
    return graph->large.count ? graph->large.items[first] : 0;
}

static bool leads_into(const struct graph *graph, size_t index, uint64_t value)
{
    const struct scan_block *block = &graph->blocks[index];

    return value >= block->address && value < block_end(block) && !graph->nodes[index].is_container;
}

bool graph_find_pointer(const struct graph *graph, uint64_t value, uint32_t *pointer)
{
    if (value - graph->lowest >= graph->span)
        return false;
    uint32_t first = map_get(&graph->small_by_page, value >> PAGE_BITS);
    size_t index = first ? find_near(graph, first - 1, value) : 0;

    if (!first || !leads_into(graph, index, value)) {
        index = find_large(graph, value);
        if (!leads_into(graph, index, value))
            return false;
    }
    uint64_t offset = value - graph->blocks[index].address;
    uint64_t place = offset % WORD || offset / WORD > PLACE_INSIDE ? PLACE_INSIDE : offset / WORD;
    *pointer = (uint32_t)(index << POINTER_PLACE_BITS | place);
    return true;
}

const struct scan_block *graph_find_block(const struct graph *graph, uint64_t value)
{
    uint32_t pointer = 0;

    return graph_find_pointer(graph, value, &pointer) ? &graph->blocks[pointer_block(pointer)] : NULL;
}

void graph_add_root(struct graph *graph, const struct root_row *root, uint64_t address, uint32_t pointer)
{
    const struct root_row *last = graph->roots.count ? &graph->roots.items[graph->roots.count - 1] : NULL;

    if (!last || last->kind != root->kind || last->binary_id != root->binary_id || last->tid != root->tid ||
        last->stack_id != root->stack_id || last->start != root->start)
        *VECTOR_ADD(&graph->roots) = *root;
    *VECTOR_ADD(&graph->root_pointers) = (struct root_pointer){address, pointer, (uint32_t)graph->roots.count - 1};
}

/* The first two headers are those that Memcheck knows: one word, with the length of an array from new[] or the size
 * that a wrapper of malloc keeps, and the three words of an old std::string. */
void graph_find_header(struct graph *graph, size_t block, const uint64_t *words, size_t count, bool has_python)
{
    enum { STRING_HEADER_WORDS = 3 };
    struct graph_node *node = &graph->nodes[block];
    uint64_t size = graph->blocks[block].size;

    if (count && size > WORD && words[0] && words[0] <= size - WORD && (size - WORD) % words[0] == 0)
        node->starts |= 1 << 1;
    if (count > 1 && words[1] + STRING_HEADER_WORDS * WORD + 1 == size)
        node->starts |= 1 << STRING_HEADER_WORDS;
    for (unsigned place = 0; has_python && place <= PYTHON_PRE_HEADER_WORDS; place += PYTHON_PRE_HEADER_WORDS) {
        if (place + PYTHON_GC_OBJECT_WORDS <= count && python_is_gc_object(words + place)) {
            node->starts |= (uint8_t)(1 << place | 1 << (place + PYTHON_GC_HEADER_WORDS));
            node->gc_links = (uint8_t)(1 << place);
            graph->has_gc_links = true;
            return;
        }
    }
}
