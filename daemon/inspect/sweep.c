#include "daemon/inspect/sweep.h"

#include <sys/param.h>

#include "base/units.h"
#include "daemon/inspect/glibc_heap.h"
#include "daemon/inspect/kernel_roots.h"
#include "daemon/inspect/own_break.h"
#include "elf/code_image.h"
#include "process/proc.h"

enum { WORD = sizeof(uint64_t), TLS_REACH = 1 << 16, HEADER_WORDS = 6 };

enum {
    SHORT_PYTHON_INTEGER = 28,  /* its one digit is half a word */
    LONGEST_PYTHON_LENGTH = 16, /* see graph_decode_python_integer */
};

/* Which pointers in memory that is outside all blocks count. */
enum root_use {
    ROOTS_NONE,
    ROOTS_OF_POOL, /* a pool's free space is full of stale pointers, but may also link what the pool took */
    ROOTS_OF_LIBC, /* the allocator points to a free chunk's header, which overlaps the end of the block before */
    ROOTS_ALL,
};

struct sweep {
    struct graph *graph;
    struct inspected *inspected;
    const struct areas *areas;
    const struct held_thread *threads;
    size_t thread_count;
    struct dead_frames dead_frames;
    struct own_break own_break;
    struct sweep_findings findings;
    uint64_t partly_read; /* the size of the areas that may have more pointers than were seen */

    size_t next_block;
    uint64_t container_end; /* of the outermost that has begun */
    bool container_is_pools;
    struct memory_window window;
};

/* Nearly all words are no pointers, so this loop is most of a scan. Returns `count` if there is none from `index` on.
 */
static size_t find_pointer(const struct sweep *sweep, const uint64_t *words, size_t index, size_t count,
                           uint32_t *pointer)
{
    const struct graph *graph = sweep->graph;
    uint64_t lowest = graph->lowest;
    uint64_t span = graph->span;
    bool has_python = graph->has_python;

    for (; index < count; index++) {
        if (words[index] - lowest < span && graph_find_slowly(graph, words[index], pointer))
            break;
        if (has_python && index && words[index - 1] - 1 < LONGEST_PYTHON_LENGTH &&
            graph_find(graph, graph_decode_python_integer(words, index), pointer))
            break;
    }
    return index;
}

static void read_block(struct sweep *sweep, size_t index, uint64_t address, uint64_t end)
{
    struct graph *graph = sweep->graph;
    const struct live_block *block = &graph->sorted_blocks.blocks[index];
    const uint64_t *words = NULL;
    uint32_t last = UINT32_MAX;

    if (block->size == SHORT_PYTHON_INTEGER && graph->has_python)
        end = roundup(end, WORD);
    for (size_t count; (count = memory_window_next(&sweep->window, &address, end, &words)); address += count * WORD) {
        uint64_t header[HEADER_WORDS];
        size_t wanted = MIN(HEADER_WORDS, block->size / WORD);

        /* The window may end in the middle of the header. */
        if (address == block->address && (count >= wanted || pread(sweep->areas->memory, header, wanted * WORD,
                                                                   (off_t)address) == (ssize_t)(wanted * WORD)))
            graph_judge_header(&graph->nodes[index], count >= wanted ? words : header, wanted, block->size,
                               graph->has_python);
        uint32_t pointer = 0;
        for (size_t word = 0; (word = find_pointer(sweep, words, word, count, &pointer)) < count; word++) {
            if (pointer != last && pointer >> POINTER_PLACE_BITS != index && graph->pointers.count < UINT32_MAX)
                *VECTOR_ADD(&graph->pointers) = last = pointer;
        }
    }
}

/* `value` was found at `address`. */
static bool counts(struct sweep *sweep, enum root_use use, uint64_t address, uint64_t value, uint32_t pointer)
{
    const struct live_block *block = &sweep->graph->sorted_blocks.blocks[pointer >> POINTER_PLACE_BITS];

    if (use == ROOTS_OF_POOL)
        return accounts_counter_set(sweep->inspected->accounts, block->counter_set)->key.pool;
    if (use == ROOTS_ALL || value == block->address)
        return true;
    return value + WORD < block->address + block->size &&
           !glibc_heap_is_last_remainder(address, memory_window_peek, &sweep->window);
}

static bool is_same_source(const struct root_row *one, const struct root_row *other)
{
    return one->kind == other->kind && one->binary_id == other->binary_id && one->tid == other->tid &&
           one->stack_id == other->stack_id && one->start == other->start;
}

static void add_roots(struct sweep *sweep, enum root_use use, struct root_row source, const uint64_t *words,
                      size_t count, uint64_t address)
{
    struct graph *graph = sweep->graph;
    bool is_listed = false;
    uint32_t pointer = 0;

    for (size_t word = 0; (word = find_pointer(sweep, words, word, count, &pointer)) < count; word++) {
        if (!counts(sweep, use, address + word * WORD, words[word], pointer))
            continue;
        if (!is_listed &&
            (!graph->sources.count || !is_same_source(&source, &graph->sources.items[graph->sources.count - 1])))
            *VECTOR_ADD(&graph->sources) = source;
        is_listed = true;
        *VECTOR_ADD(&graph->root_pointers) =
            (struct root_pointer){address ? address + word * WORD : 0, pointer, (uint32_t)graph->sources.count - 1};
    }
}

static bool area_has(const struct area *area, uint64_t address)
{
    return address >= area->start && address < area->end;
}

static void describe_stack(const struct sweep *sweep, struct root_row *source)
{
    const struct thread_stacks *stacks = &sweep->areas->stacks;
    const struct thread_stack *stack = thread_stacks_find(stacks, sweep->window.area->start);
    int32_t owner = stack ? sweep->dead_frames.owners[stack - stacks->list.items] : 0;

    if (owner)
        *source = (struct root_row){.kind = ROOT_STACK, .tid = owner};
}

static enum root_use describe_module(const struct sweep *sweep, struct root_row *source)
{
    const struct inspected *inspected = sweep->inspected;
    const struct loaded_module *module =
        modules_find(&inspected->process->modules, sweep->window.area->end - sweep->areas->page_size);

    module = module
                 ? module
                 : modules_find(&inspected->process->modules, sweep->window.area->start + sweep->areas->page_size - 1);
    *source = (struct root_row){.kind = ROOT_GLOBAL, .binary_id = module ? module->row.binary_id : 0};
    if (!module)
        return ROOTS_ALL;
    if (module->row.binary_id == inspected->process->modules.allocator_binary_id &&
        !inspected->process->modules.allocator_is_program)
        return ROOTS_NONE;
    return strncmp(basename(stack_table_binary(inspected->process->modules.stack_table, module->row.binary_id)->path),
                   "libc.so", strlen("libc.so")) == 0
               ? ROOTS_OF_LIBC
               : ROOTS_ALL;
}

/* Such an allocator's memory may have blocks that were never recorded. What no mapping claims is malloc's. */
static bool is_of_doubted_heap(const struct sweep *sweep)
{
    const struct accounts *accounts = sweep->inspected->accounts;
    uint32_t heap = sweep->window.area->counter_set - BACKING_COUNTER_SET;

    return accounts->states[heap < accounts->heap_count ? heap : HEAP_MALLOC].is_doubted;
}

/* Most of such a pool's blocks were never recorded. */
static bool is_of_sampled_pool(const struct sweep *sweep)
{
    const struct accounts *accounts = sweep->inspected->accounts;

    return accounts->heaps[accounts_counter_set(accounts, sweep->window.area->counter_set)->key.pool].sample_bytes;
}

static enum root_use describe_area(const struct sweep *sweep, struct root_row *source)
{
    const struct area *area = sweep->window.area;
    bool has_unseen_blocks = sweep->inspected->process->flags.has_paused;

    *source =
        (struct root_row){.kind = area->kind == AREA_EARLIER ? ROOT_EARLIER : ROOT_ANONYMOUS, .start = area->start};
    if (area->counter_set < BACKING_COUNTER_SET) {
        source->kind = ROOT_MAPPING;
        source->stack_id = accounts_counter_set(sweep->inspected->accounts, area->counter_set)->key.stack_id;
    }
    switch (area->kind) {
    case AREA_TRACER:
        return ROOTS_NONE;
    case AREA_ALLOCATOR:
        return has_unseen_blocks || is_of_doubted_heap(sweep) ? ROOTS_ALL : ROOTS_NONE;
    case AREA_POOL:
        return has_unseen_blocks || is_of_sampled_pool(sweep) ? ROOTS_ALL : ROOTS_OF_POOL;
    case AREA_MODULE:
        return describe_module(sweep, source);
    case AREA_STACK:
        describe_stack(sweep, source);
        return ROOTS_ALL;
    default:
        for (const struct held_thread *thread = sweep->threads; thread < sweep->threads + sweep->thread_count; thread++)
            if (area_has(area, thread->self) && area->end - area->start <= TLS_REACH)
                *source = (struct root_row){.kind = ROOT_TLS, .tid = thread->tid};
        return ROOTS_ALL;
    }
}

static void read_roots(struct sweep *sweep, enum root_use use, struct root_row source, uint64_t address, uint64_t end)
{
    const uint64_t *words = NULL;

    for (size_t count; use != ROOTS_NONE && (count = memory_window_next(&sweep->window, &address, end, &words));
         address += count * WORD)
        add_roots(sweep, use, source, words, count, address);
}

/* What lies in a block around the blocks inside it belongs to their pool, which may not be known to be one. */
static void read_gap(struct sweep *sweep, enum root_use use, struct root_row source, uint64_t start, uint64_t end)
{
    uint64_t middle = MIN(MAX(sweep->container_end, start), end);

    if (start < middle)
        read_roots(sweep,
                   sweep->container_is_pools && !sweep->inspected->process->flags.has_paused ? ROOTS_OF_POOL
                                                                                             : ROOTS_ALL,
                   (struct root_row){.kind = ROOT_POOL}, start, middle);
    if (middle >= end)
        return;
    if (use == ROOTS_NONE && sweep->window.area->is_break) {
        middle = own_break_find(&sweep->own_break, &sweep->window, sweep->next_block, middle, end);
        use = middle < end ? ROOTS_OF_LIBC : ROOTS_NONE;
    }
    read_roots(sweep, use, source, middle, end);
}

static void finish_block(struct sweep *sweep)
{
    sweep->graph->nodes[++sweep->next_block].first_pointer = (uint32_t)sweep->graph->pointers.count;
}

/* Whether malloc may have free space around the block. */
static bool may_adjoin_free_space(struct sweep *sweep, const struct live_block *block)
{
    if (accounts_counter_set(sweep->inspected->accounts, block->counter_set)->key.heap != HEAP_MALLOC)
        return false;
    return sweep->inspected->process->modules.allocator_binary_id ||
           !glibc_heap_is_mapped_alone(block->address, memory_window_peek, &sweep->window);
}

static void read_area(struct sweep *sweep)
{
    const struct area *area = sweep->window.area;
    struct graph *graph = sweep->graph;
    uint64_t position = area->kind == AREA_STACK ? dead_frames_skip(&sweep->dead_frames, area->start) : area->start;
    struct root_row source;
    enum root_use use = describe_area(sweep, &source);

    if (area->states.is_partial && area->kind != AREA_TRACER)
        sweep->partly_read += area->end - area->start;
    for (; sweep->next_block < graph->sorted_blocks.count; finish_block(sweep)) {
        const struct live_block *block = &graph->sorted_blocks.blocks[sweep->next_block];
        uint64_t end = block->address + accounts_usable_size(sweep->inspected->accounts, block);

        if (block->address >= area->end)
            break;
        read_gap(sweep, use, source, position, block->address);
        position = MAX(position, block->address);
        if (area->kind == AREA_UNKNOWN && block->address >= area->start && !sweep->findings.has_blocks_in_roots)
            sweep->findings.has_blocks_in_roots = may_adjoin_free_space(sweep, block);
        if (!graph->nodes[sweep->next_block].is_container) {
            read_block(sweep, sweep->next_block, MAX(block->address, area->start), MIN(end, area->end));
            if (end > area->end)
                return;
            position = MAX(position, end);
        } else if (block->address >= sweep->container_end) {
            sweep->container_end = end;
            sweep->container_is_pools = accounts_counter_set(sweep->inspected->accounts, block->counter_set)->key.pool;
        }
    }
    read_gap(sweep, use, source, position, area->end);
}

static void read_registers_and_kernel(struct sweep *sweep)
{
    CLEANUP(kernel_roots_deinit) struct kernel_roots kept = {0};

    for (const struct held_thread *thread = sweep->threads; thread < sweep->threads + sweep->thread_count; thread++)
        add_roots(sweep, ROOTS_ALL, (struct root_row){.kind = ROOT_REGISTERS, .tid = thread->tid}, thread->registers,
                  HELD_REGISTER_WORDS, 0);
    kernel_roots_read(&kept, sweep->areas->view);
    add_roots(sweep, ROOTS_ALL, (struct root_row){.kind = ROOT_KERNEL}, kept.values.items, kept.values.count, 0);
}

/* A forked child has written its own blocks' addresses only to pages that it no longer shares, unless it has forked
 * too. _Fork and a raw clone are not recorded, but the kernel lists their children. */
static bool may_skip_inherited_pages(const struct sweep *sweep)
{
    const struct inspected *inspected = sweep->inspected;

    if (inspected->process->row.origin != STARTED_BY_FORK || inspected->process->flags.has_forked)
        return false;
    for (const struct held_thread *thread = sweep->threads; thread < sweep->threads + sweep->thread_count; thread++) {
        AUTO_FREE char *name = text_format("task/%d/children", thread->tid);
        AUTO_FREE char *children = proc_read(inspected->process->row.pid, name, NULL);

        if (children && *children)
            return false;
    }
    return true;
}

static bool is_cpython(const struct stack_table_binary *binary)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};

    return binary->elf && code_image_init_file(&image, binary_file(binary->elf)) &&
           code_image_find_export(&image, "PyLong_FromVoidPtr");
}

/* A recorded Python frame is proof enough, but frames may be turned off, or be of a version that cannot be read. */
static bool has_python(const struct inspected *inspected)
{
    if (inspected->process->flags.has_python)
        return true;
    VECTOR_EACH (module, &inspected->process->modules.loaded)
        if (is_cpython(stack_table_binary(inspected->process->modules.stack_table, module->row.binary_id)))
            return true;
    return false;
}

struct sweep_findings sweep_process(struct graph *graph, struct inspected *inspected, struct areas *areas,
                                    const struct held_thread *threads, size_t thread_count)
{
    if (!graph->sorted_blocks.count)
        return (struct sweep_findings){0};
    AUTO_FREE struct sweep *sweep = memory_allocate(1, sizeof *sweep);
    struct memory_window *window = &sweep->window;

    sweep->graph = graph;
    sweep->inspected = inspected;
    sweep->areas = areas;
    sweep->threads = threads;
    sweep->thread_count = thread_count;
    window->inspected = inspected;
    window->areas = areas;
    window->graph = graph;
    window->dead_frames = &sweep->dead_frames;
    window->skips_inherited_pages = may_skip_inherited_pages(sweep);
    graph->has_python = has_python(inspected);
    areas_read_unlikely_roots(areas);
    dead_frames_find(&sweep->dead_frames, inspected, areas, graph, threads, thread_count);
    own_break_init(&sweep->own_break, window);

    read_registers_and_kernel(sweep);
    for (window->area = areas->list.items; window->area < areas->list.items + areas->list.count; window->area++)
        read_area(sweep);
    while (sweep->next_block < graph->sorted_blocks.count)
        finish_block(sweep);
    dead_frames_deinit(&sweep->dead_frames);
    if (sweep->partly_read)
        warnings_add(
            &inspected->process->warnings, false,
            "this system has no /proc/PID/pagemap, so the scan read only the two ends of mappings that are large "
            "and barely used (%s); a block that is held only from their middle is called lost",
            size_format(sweep->partly_read).text);
    return sweep->findings;
}
