#include "daemon/inspect/graph.h"

enum { PAGE_BITS = 12, LARGE_BLOCK = 1 << 16, WORD = sizeof(uint64_t), SHORT_SEARCH = 8 };

/* No object lies this low, and no count of references gets this high unless the object is immortal. */
enum { LOWEST_ADDRESS = 1 << 22, ADDRESS_BITS = 47 };
#define IMMORTAL UINT32_C(0x80000000)

static void index_block(struct graph *graph, uint32_t index)
{
    const struct live_block *block = &graph->sorted_blocks.blocks[index];
    uint64_t end = sorted_blocks_block_end(block);

    graph->lowest = graph->span ? graph->lowest : block->address;
    graph->span = end - graph->lowest;
    if (block->size >= LARGE_BLOCK) {
        *VECTOR_ADD(&graph->large) = index;
        return;
    }
    for (uint64_t page = block->address >> PAGE_BITS; page <= (end - 1) >> PAGE_BITS; page++)
        if (!map_get(&graph->small_by_page, page))
            map_put(&graph->small_by_page, page, index + 1);
}

bool graph_init(struct graph *graph, struct accounts *accounts, struct error *error)
{
    sorted_blocks_borrow(&graph->sorted_blocks, accounts);
    size_t count = graph->sorted_blocks.count;
    const struct live_block *blocks = graph->sorted_blocks.blocks;
    if (count >= GRAPH_MAX_BLOCKS)
        return error_set(error, "it has more than %d live blocks", GRAPH_MAX_BLOCKS);
    graph->nodes = memory_allocate(count + 1, sizeof *graph->nodes);
    for (uint32_t index = 0; index < count; index++) {
        graph->nodes[index].starts = 1;
        graph->nodes[index].is_container =
            index + 1 < count && blocks[index + 1].address < sorted_blocks_block_end(&blocks[index]);
        if (!graph->nodes[index].is_container)
            index_block(graph, index);
    }
    return true;
}

void graph_forget_pointers(struct graph *graph)
{
    free(graph->nodes);
    graph->nodes = NULL;
    VECTOR_FREE(&graph->pointers);
    map_deinit(&graph->small_by_page);
}

void graph_deinit(struct graph *graph)
{
    graph_forget_pointers(graph);
    sorted_blocks_deinit(&graph->sorted_blocks);
    VECTOR_FREE(&graph->root_pointers);
    VECTOR_FREE(&graph->sources);
    VECTOR_FREE(&graph->large);
    *graph = (struct graph){0};
}

/* The last block from `first` on that begins at or below `value`. It is near, so the search widens from there. */
static size_t find_near(const struct sorted_blocks *sorted_blocks, size_t first, uint64_t value)
{
    size_t step = SHORT_SEARCH;

    for (; first + step < sorted_blocks->count && sorted_blocks->blocks[first + step].address <= value; step *= 2)
        first += step;
    while (step /= 2)
        first += first + step < sorted_blocks->count && sorted_blocks->blocks[first + step].address <= value ? step : 0;
    return first;
}

static size_t find_large(const struct graph *graph, uint64_t value)
{
    size_t first = 0;

    for (size_t count = graph->large.count; count > 1; count -= count / 2)
        first += graph->sorted_blocks.blocks[graph->large.items[first + count / 2]].address <= value ? count / 2 : 0;
    return graph->large.count ? graph->large.items[first] : 0;
}

static bool leads_into(const struct graph *graph, size_t index, uint64_t value)
{
    const struct live_block *block = &graph->sorted_blocks.blocks[index];

    return value >= block->address && value < sorted_blocks_block_end(block) && !graph->nodes[index].is_container;
}

bool graph_find_slowly(const struct graph *graph, uint64_t value, uint32_t *pointer)
{
    uint32_t first = map_get(&graph->small_by_page, value >> PAGE_BITS);
    size_t index = first ? find_near(&graph->sorted_blocks, first - 1, value) : 0;

    if ((!first || !leads_into(graph, index, value)) && !leads_into(graph, index = find_large(graph, value), value))
        return false;
    uint64_t offset = value - graph->sorted_blocks.blocks[index].address;
    *pointer = (uint32_t)index << POINTER_PLACE_BITS |
               (offset % WORD || offset / WORD > PLACE_INSIDE ? PLACE_INSIDE : (uint32_t)(offset / WORD));
    return true;
}

static bool is_address(uint64_t word)
{
    return word >= LOWEST_ADDRESS && !(word >> ADDRESS_BITS);
}

/* The collector's two links, a count of references, and a type. */
static bool is_collected_object(const uint64_t *words)
{
    uint32_t references = (uint32_t)words[2];

    return (!words[0] || is_address(words[0])) && (!words[0] ? words[1] < WORD : is_address(words[1])) &&
           is_address(words[3]) &&
           (words[2] < LOWEST_ADDRESS || (references >= IMMORTAL && !(uint16_t)(words[2] >> 32)));
}

/* As Memcheck does, this lets a pointer past a header count: the length of an array from new[], the size that some
 * wrappers keep, and that of an old std::string. Python's objects have a header too. */
void graph_judge_header(struct graph_node *node, const uint64_t *words, size_t count, uint64_t size, bool has_python)
{
    enum { STRING_HEADER = 3, OBJECT_WORDS = 4, PYTHON_HEADER = 2 };

    if (count && size > WORD && words[0] && words[0] <= size - WORD && (size - WORD) % words[0] == 0)
        node->starts |= 1 << 1;
    if (count > 1 && words[1] + STRING_HEADER * WORD + 1 == size)
        node->starts |= 1 << STRING_HEADER;
    for (unsigned place = 0; has_python && place <= PYTHON_HEADER && place + OBJECT_WORDS <= count && !node->links;
         place += PYTHON_HEADER) {
        if (is_collected_object(words + place)) {
            node->starts |= (uint8_t)(1 << place | 1 << (place + PYTHON_HEADER));
            node->links = (uint8_t)(1 << place);
        }
    }
}
