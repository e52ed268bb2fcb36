#include "scan/scan.h"

#include "base/text.h"
#include "process/proc.h"
#include "python/object.h"
#include "scan/glibc_heap.h"
#include "scan/kernel_roots.h"
#include "scan/sbrk_roots.h"

enum { LARGEST_TLS_AREA = 1 << 16, HEADER_WORDS = PYTHON_PRE_HEADER_WORDS + PYTHON_GC_OBJECT_WORDS };

/* Which of the pointers in some memory outside all blocks count as roots. */
enum root_filter {
    ROOTS_NONE,
    ROOTS_OF_POOL, /* only those to blocks that a pool took, since the rest of a pool's free space is stale */
    ROOTS_OF_LIBC, /* not those to a free chunk's header, which overlaps the last word of the block before it */
    ROOTS_ALL,
};

struct root_memory {
    enum root_filter filter;
    struct root_row row;
};

struct scanner {
    const struct scan_target *target;
    struct graph *graph;
    struct scan_caveats caveats;
    struct dead_frames dead_frames;
    struct sbrk_roots sbrk_roots;
    size_t next_block;      /* the first that has not been read to its end */
    uint64_t container_end; /* of the outermost container that has begun */
    enum root_filter container_filter;
    struct memory_reader reader;
};

/* Moves `*next` on to the run's first pointer from there on, if it has one. Nearly all words are not pointers, so this
 * loop is most of a scan, and it makes the cheap tests itself. */
static bool find_next_pointer(const struct scanner *scanner, const struct word_run *run, size_t *next,
                              uint32_t *pointer)
{
    const uint64_t *words = run->words;
    size_t count = run->count;
    const struct graph *graph = scanner->graph;
    uint64_t lowest = graph->lowest;
    uint64_t span = graph->span;
    bool has_python = scanner->target->has_python;
    size_t index = *next;

    for (; index < count; index++) {
        if (words[index] - lowest < span && graph_find_pointer(graph, words[index], pointer))
            break;
        if (has_python && index && python_may_be_integer_length(words[index - 1])) {
            uint64_t value = python_decode_integer(words, index);

            if (value - lowest < span && graph_find_pointer(graph, value, pointer))
                break;
        }
    }
    *next = index;
    return index < count;
}

/* `words` are the first `count` of the next block. The reader's buffer may end in the middle of the block's header. */
static void read_header(struct scanner *scanner, const uint64_t *words, size_t count)
{
    const struct scan_block *block = &scanner->graph->blocks[scanner->next_block];
    size_t wanted = MIN(HEADER_WORDS, block->size / WORD);
    uint64_t header[HEADER_WORDS];

    if (count < wanted) {
        for (size_t word = 0; word < wanted; word++)
            header[word] = memory_reader_peek(&scanner->reader, block->address + word * WORD);
        words = header;
    }
    graph_find_header(scanner->graph, scanner->next_block, words, wanted, scanner->target->has_python);
}

/* Reads a part of the next block. Pointers to the block itself and immediate repeats are not worth storing. */
static void read_block(struct scanner *scanner, uint64_t address, uint64_t end)
{
    struct graph *graph = scanner->graph;
    size_t index = scanner->next_block;
    const struct scan_block *block = &graph->blocks[index];
    uint32_t last = UINT32_MAX;
    uint32_t pointer = 0;

    if (block->size == PYTHON_SHORT_INTEGER_SIZE && scanner->target->has_python)
        end = roundup(end, WORD);
    for (struct word_run run = {.address = address}; memory_reader_next(&scanner->reader, &run, end);) {
        if (run.address == block->address)
            read_header(scanner, run.words, run.count);
        for (size_t word = 0; find_next_pointer(scanner, &run, &word, &pointer); word++) {
            if (pointer != last && pointer_block(pointer) != index && graph->pointers.count < UINT32_MAX) {
                *VECTOR_ADD(&graph->pointers) = pointer;
                last = pointer;
            }
        }
    }
}

/* `value` was found at `address`, and leads into `block`. */
static bool passes_filter(struct scanner *scanner, enum root_filter filter, uint64_t address, uint64_t value,
                          const struct scan_block *block)
{
    if (filter == ROOTS_OF_POOL)
        return block_describe(scanner->graph->sources, block).pool != HEAP_NONE;
    if (filter == ROOTS_ALL || value == block->address)
        return true;
    return value + WORD < block->address + block->size &&
           !glibc_heap_is_last_remainder(address, memory_reader_peek, &scanner->reader);
}

/* The run's address is 0 for words that are not in memory. */
static void add_roots(struct scanner *scanner, const struct root_memory *roots, struct word_run run)
{
    struct graph *graph = scanner->graph;
    uint32_t pointer = 0;

    for (size_t word = 0; find_next_pointer(scanner, &run, &word, &pointer); word++) {
        uint64_t address = run.address ? run.address + word * WORD : 0;

        if (passes_filter(scanner, roots->filter, address, run.words[word], &graph->blocks[pointer_block(pointer)]))
            graph_add_root(graph, &roots->row, address, pointer);
    }
}

static void read_roots(struct scanner *scanner, const struct root_memory *roots, uint64_t start, uint64_t end)
{
    if (roots->filter == ROOTS_NONE)
        return;
    for (struct word_run run = {.address = start}; memory_reader_next(&scanner->reader, &run, end);)
        add_roots(scanner, roots, run);
}

/* An allocator's or a pool's free space is full of stale pointers. It is read as roots only where it may also have live
 * blocks that the scan was not given. */
static enum root_filter choose_filter(const struct scanner *scanner, const struct memory_area *area)
{
    const struct block_source *source =
        area->heap == HEAP_NONE ? NULL : &scanner->graph->sources->heaps.items[area->heap];
    bool has_all_blocks = source && !scanner->target->has_unlisted_blocks;

    switch (area->kind) {
    case AREA_TRACER:
        return ROOTS_NONE;
    case AREA_ALLOCATOR:
        return has_all_blocks && !source->is_doubted && !source->is_sampled ? ROOTS_NONE : ROOTS_ALL;
    case AREA_POOL:
        return has_all_blocks && !source->is_sampled ? ROOTS_OF_POOL : ROOTS_ALL;
    case AREA_MODULE:
        if (area->module->is_allocator)
            return ROOTS_NONE;
        return text_starts_with(area->module->name, "libc.so") ? ROOTS_OF_LIBC : ROOTS_ALL;
    default:
        return ROOTS_ALL;
    }
}

/* Says what the user is told about a block that is held from this area. */
static struct root_row describe_area(const struct scanner *scanner, const struct memory_area *area)
{
    struct root_row row = {.kind = area->kind == AREA_EARLIER ? ROOT_EARLIER : ROOT_ANONYMOUS, .start = area->start};

    if (area->range)
        row = (struct root_row){.kind = ROOT_MAPPING, .stack_id = area->range->stack_id, .start = area->start};
    if (area->kind == AREA_MODULE)
        return (struct root_row){.kind = ROOT_GLOBAL, .binary_id = area->module->binary_id};
    if (area->kind == AREA_STACK) {
        const struct thread_stacks *stacks = &scanner->reader.space->stacks;
        const struct thread_stack *stack = thread_stacks_find(stacks, area->start);
        int32_t tid = stack ? scanner->dead_frames.tids[stack - stacks->list.items] : 0;

        return tid ? (struct root_row){.kind = ROOT_STACK, .tid = tid} : row;
    }
    if (!area_is_of_heap(area) && area->end - area->start <= LARGEST_TLS_AREA)
        VECTOR_EACH (thread, &scanner->target->threads)
            if (thread->self >= area->start && thread->self < area->end)
                row = (struct root_row){.kind = ROOT_TLS, .tid = thread->tid};
    return row;
}

/* Reads the space between two blocks. Inside a container, that space belongs to the pool that made the inner blocks,
 * even if the container is not known to be a pool's. */
static void read_gap(struct scanner *scanner, const struct root_memory *roots, uint64_t start, uint64_t end)
{
    uint64_t outside = MIN(MAX(scanner->container_end, start), end);

    if (start < outside)
        read_roots(scanner, &(struct root_memory){scanner->container_filter, {.kind = ROOT_POOL}}, start, outside);
    if (outside >= end)
        return;
    if (roots->filter == ROOTS_NONE && scanner->reader.area->is_brk_heap) {
        uint64_t first_root = sbrk_roots_find(&scanner->sbrk_roots, scanner->next_block, outside, end);

        if (first_root < end)
            read_roots(scanner, &(struct root_memory){ROOTS_OF_LIBC, roots->row}, first_root, end);
    } else {
        read_roots(scanner, roots, outside, end);
    }
}

/* Whether malloc may have free space around the block. */
static bool may_adjoin_free_space(struct scanner *scanner, const struct scan_block *block)
{
    if (!block_source_of(scanner->graph->sources, block)->traits.is_program_malloc)
        return false;
    return scanner->target->has_other_malloc ||
           !glibc_heap_is_mapped_alone(block->address, memory_reader_peek, &scanner->reader);
}

/* Reads the blocks in the area and the gaps between them. A block that reaches past the area stays the next block. */
static void read_area(struct scanner *scanner, const struct memory_area *area)
{
    struct graph *graph = scanner->graph;
    const struct block_sources *sources = graph->sources;
    uint64_t position = area->kind == AREA_STACK ? dead_frames_skip(&scanner->dead_frames, area->start) : area->start;
    struct root_memory roots = {choose_filter(scanner, area), describe_area(scanner, area)};

    scanner->reader.area = area;
    if (area->states.is_partial && area->kind != AREA_TRACER)
        scanner->caveats.partly_read_bytes += area->end - area->start;
    for (; scanner->next_block < graph->block_count; scanner->next_block++) {
        const struct scan_block *block = &graph->blocks[scanner->next_block];
        uint64_t size = sources->usable_size ? sources->usable_size(sources->context, block) : block->size;
        uint64_t end = block->address + size;

        if (block->address >= area->end)
            break;
        read_gap(scanner, &roots, position, block->address);
        position = MAX(position, block->address);
        if (area->kind == AREA_UNKNOWN && block->address >= area->start && !scanner->caveats.has_blocks_in_roots)
            scanner->caveats.has_blocks_in_roots = may_adjoin_free_space(scanner, block);
        if (!graph->nodes[scanner->next_block].is_container) {
            read_block(scanner, MAX(block->address, area->start), MIN(end, area->end));
            if (end > area->end)
                return;
            position = MAX(position, end);
        } else if (block->address >= scanner->container_end) {
            bool is_of_pool = block_describe(sources, block).pool != HEAP_NONE;

            scanner->container_end = end;
            scanner->container_filter = is_of_pool && !scanner->target->has_unlisted_blocks ? ROOTS_OF_POOL : ROOTS_ALL;
        }
        graph_end_block(graph, scanner->next_block);
    }
    read_gap(scanner, &roots, position, area->end);
}

static void add_kernel_root(uint64_t value, void *scanner)
{
    add_roots(scanner, &(struct root_memory){ROOTS_ALL, {.kind = ROOT_KERNEL}}, (struct word_run){0, &value, 1});
}

/* A forked child has written its own blocks' addresses only to pages that it no longer shares, unless it has forked
 * too. The caller may have missed a _Fork or a raw clone, but the kernel lists their children. */
static bool may_skip_inherited_pages(const struct scan_target *target)
{
    if (!target->is_childless_fork)
        return false;
    VECTOR_EACH (thread, &target->threads) {
        AUTO_FREE char *name = text_format("task/%d/children", thread->tid);
        AUTO_FREE char *children = proc_read(target->pid, name, NULL);

        if (children && *children)
            return false;
    }
    return true;
}

struct scan_caveats scan_read_pointers(struct graph *graph, const struct scan_target *target,
                                       struct address_space *space)
{
    if (!graph->block_count)
        return (struct scan_caveats){0};
    /* The reader's buffer is too large for the stack. */
    AUTO_FREE struct scanner *scanner = memory_allocate(1, sizeof *scanner);

    scanner->target = target;
    scanner->graph = graph;
    scanner->reader.space = space;
    scanner->reader.dead_frames = &scanner->dead_frames;
    scanner->reader.skips_inherited_pages = may_skip_inherited_pages(target);
    address_space_read_deferred_states(space);
    dead_frames_init(&scanner->dead_frames, target, space, graph);
    sbrk_roots_init(&scanner->sbrk_roots, target, graph, &scanner->reader);

    VECTOR_EACH (thread, &target->threads)
        add_roots(scanner, &(struct root_memory){ROOTS_ALL, {.kind = ROOT_REGISTERS, .tid = thread->tid}},
                  (struct word_run){0, thread->registers, HELD_REGISTER_WORDS});
    kernel_roots_visit(space->living_tid, add_kernel_root, scanner);
    VECTOR_EACH (area, &space->areas)
        read_area(scanner, area);
    for (size_t block = scanner->next_block; block < graph->block_count; block++)
        graph_end_block(graph, block);
    dead_frames_deinit(&scanner->dead_frames);
    return scanner->caveats;
}
