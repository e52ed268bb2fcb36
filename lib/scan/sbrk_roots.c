#include "scan/sbrk_roots.h"

#include "scan/glibc_heap.h"
#include "wire/guard.h"

/* A gap of this size has no room for the two fenceposts and the chunk header that surround the program's memory. */
enum { LARGEST_PLAIN_GAP = 32 };

static bool is_of_malloc(const struct graph *graph, size_t index)
{
    return block_source_of(graph->sources, &graph->blocks[index])->traits.is_program_malloc;
}

/* These two return the nearest of malloc's blocks in [heap], or NULL. */
static const struct scan_block *find_block_from(const struct sbrk_roots *roots, size_t index)
{
    const struct graph *graph = roots->graph;

    for (; index < graph->block_count && graph->blocks[index].address < roots->heap_end; index++)
        if (graph->blocks[index].address >= roots->heap_start && is_of_malloc(graph, index))
            return &graph->blocks[index];
    return NULL;
}

static const struct scan_block *find_block_before(const struct sbrk_roots *roots, size_t index)
{
    const struct graph *graph = roots->graph;

    while (index > 0 && !is_of_malloc(graph, index - 1))
        index--;
    return index > 0 && block_end(&graph->blocks[index - 1]) > roots->heap_start ? &graph->blocks[index - 1] : NULL;
}

void sbrk_roots_init(struct sbrk_roots *roots, const struct scan_target *target, const struct graph *graph,
                     struct memory_reader *reader)
{
    *roots = (struct sbrk_roots){.graph = graph, .reader = reader, .has_guards = target->has_guards};
    VECTOR_EACH (area, &reader->space->areas) {
        if (area->is_brk_heap && area->kind == AREA_ALLOCATOR) {
            roots->heap_start = roots->heap_start ? roots->heap_start : area->start;
            roots->heap_end = area->end;
        }
    }
    /* Another allocator's layout is not known. Most leave [heap] alone, and then all of it is the program's. */
    if (target->has_other_malloc) {
        roots->examined_end = roots->heap_end;
        roots->first_root = find_block_from(roots, 0) ? roots->heap_end : roots->heap_start;
    }
}

/* Returns the address that glibc's malloc returned for the block. The debug allocator puts a guard in front. */
static uint64_t find_raw_address(const struct sbrk_roots *roots, const struct scan_block *block)
{
    uint64_t start = block->address - sizeof(struct wire_guard);

    if (!roots->has_guards)
        return block->address;
    struct wire_guard guard = {.size = memory_reader_peek(roots->reader, start + offsetof(struct wire_guard, size)),
                               .offset = memory_reader_peek(roots->reader, start + offsetof(struct wire_guard, offset)),
                               .tag = memory_reader_peek(roots->reader, start + offsetof(struct wire_guard, tag))};
    return guard.tag == wire_guard_tag(&guard, block->address) ? block->address - guard.offset : block->address;
}

void sbrk_roots_examine(struct sbrk_roots *roots, size_t next_block)
{
    const struct scan_block *below = find_block_before(roots, next_block);
    const struct scan_block *above = find_block_from(roots, next_block);

    roots->examined_end = above ? above->address : roots->heap_end;
    roots->first_root = roots->examined_end;
    if (below && above && above->address - block_end(below) <= LARGEST_PLAIN_GAP)
        return;
    uint64_t chunk = below ? find_raw_address(roots, below) - GLIBC_CHUNK_HEADER : roots->heap_start;
    uint64_t end = above ? find_raw_address(roots, above) : roots->heap_end;
    uint64_t foreign = glibc_heap_find_foreign(chunk, end, memory_reader_peek, roots->reader);
    if (foreign < end)
        roots->first_root = foreign;
}
