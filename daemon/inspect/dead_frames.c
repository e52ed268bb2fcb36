#include "daemon/inspect/dead_frames.h"

#include <sys/param.h>

enum { WORD = sizeof(uint64_t) };

static void add_range(struct dead_frames *dead, uint64_t start, uint64_t end, uint64_t only_of_self)
{
    if (start < end)
        *VECTOR_ADD(&dead->ranges) = (struct dead_range){start, end, only_of_self};
}

/* A thread that has not ended may be on another stack for now, or be one that could not be stopped. All of its stack
 * counts then. */
static void add_known_stacks(struct dead_frames *dead, const struct thread_stacks *stacks,
                             const struct held_thread *threads, size_t thread_count)
{
    AUTO_FREE uint64_t *lowest_used = memory_allocate(stacks->list.count + 1, sizeof *lowest_used);

    dead->owners = memory_allocate(stacks->list.count + 1, sizeof *dead->owners);
    for (const struct held_thread *thread = threads; thread < threads + thread_count; thread++) {
        const struct thread_stack *current = thread_stacks_find(stacks, thread->lowest_used);
        const struct thread_stack *own = thread_stacks_find(stacks, thread->self);

        if (own && own != current) {
            lowest_used[own - stacks->list.items] = own->start;
            dead->owners[own - stacks->list.items] = thread->tid;
        }
        if (current) {
            uint64_t *lowest = &lowest_used[current - stacks->list.items];

            *lowest = *lowest ? MIN(*lowest, thread->lowest_used) : thread->lowest_used;
            dead->owners[current - stacks->list.items] = thread->tid;
        }
    }
    for (size_t index = 0; index < stacks->list.count; index++) {
        const struct thread_stack *stack = &stacks->list.items[index];

        if (lowest_used[index]) {
            add_range(dead, stack->start, lowest_used[index], 0);
        } else if (stack->has_ended) {
            add_range(dead, stack->start, stack->descriptor, 0);
            if (stack->is_cached && stack->descriptor < stack->links)
                add_range(dead, stack->links, stack->end, 0);
        }
    }
}

/* Before glibc 2.34, the list of the stacks that the program supplied is not found. */
static void add_unlisted_stacks(struct dead_frames *dead, const struct areas *areas, const struct held_thread *threads,
                                size_t thread_count)
{
    struct thread_stack stack;

    for (const struct held_thread *thread = threads; thread < threads + thread_count; thread++) {
        if (thread_stacks_find(&areas->stacks, thread->lowest_used) ||
            !thread_stack_read_unlisted(&stack, areas->memory, thread->self))
            continue;
        if (thread->lowest_used < stack.descriptor)
            add_range(dead, stack.start, thread->lowest_used, 0);
    }
}

/* A stack that came from malloc may have been freed since, and be part of another block. */
static bool was_reallocated(const struct thread_stack *stack, const struct known_thread *thread,
                            const struct graph *graph)
{
    uint32_t pointer = 0;

    if (!graph_find(graph, stack->descriptor, &pointer) && !graph_find(graph, stack->start, &pointer))
        return false;
    const struct live_block *block = &graph->sorted_blocks.blocks[pointer >> POINTER_PLACE_BITS];
    return block->address > stack->start || sorted_blocks_block_end(block) < stack->end ||
           (int32_t)(block->allocated_ms - (uint32_t)thread->started_ms) > 0;
}

/* libc forgets a stack that the program supplied once its thread is joined, but the descriptor stays on it. */
static void add_abandoned_stacks(struct dead_frames *dead, const struct inspected *inspected, const struct areas *areas,
                                 const struct graph *graph, const struct held_thread *threads, size_t thread_count)
{
    CLEANUP(map_deinit) struct map seen = {0};
    struct thread_stack stack;

    for (size_t index = 0; index < thread_count; index++)
        map_put(&seen, threads[index].self, 1);
    for (size_t index = inspected->process->threads.all.count; index--;) {
        const struct known_thread *thread = &inspected->process->threads.all.items[index];

        if (map_get(&seen, thread->self) || thread->ended_ms == STORE_UNKNOWN)
            continue;
        map_put(&seen, thread->self, 1);
        if (!thread_stack_read_unlisted(&stack, areas->memory, thread->self) || was_reallocated(&stack, thread, graph))
            continue;
        const struct thread_stack *known = thread_stacks_seek(&areas->stacks, stack.start);
        if (!known || known->start >= stack.end)
            add_range(dead, stack.start, stack.end, thread->self);
    }
}

static int compare_dead_ranges(const void *left, const void *right)
{
    const struct dead_range *one = left;
    const struct dead_range *other = right;

    return (one->start > other->start) - (one->start < other->start);
}

void dead_frames_find(struct dead_frames *dead, const struct inspected *inspected, const struct areas *areas,
                      const struct graph *graph, const struct held_thread *threads, size_t thread_count)
{
    add_known_stacks(dead, &areas->stacks, threads, thread_count);
    add_unlisted_stacks(dead, areas, threads, thread_count);
    add_abandoned_stacks(dead, inspected, areas, graph, threads, thread_count);
    if (dead->ranges.count)
        qsort(dead->ranges.items, dead->ranges.count, sizeof *dead->ranges.items, compare_dead_ranges);
}

void dead_frames_deinit(struct dead_frames *dead)
{
    VECTOR_FREE(&dead->ranges);
    free(dead->owners);
}

uint64_t dead_frames_skip(struct dead_frames *dead, uint64_t address)
{
    while (dead->passed < dead->ranges.count && dead->ranges.items[dead->passed].end <= address)
        dead->passed++;
    if (dead->passed == dead->ranges.count)
        return address;
    const struct dead_range *range = &dead->ranges.items[dead->passed];
    return range->start <= address && !range->only_of_self ? range->end : address;
}

static bool leads_to_block_of(const struct inspected *inspected, const struct graph *graph, uint64_t value,
                              uint64_t self)
{
    uint32_t pointer = 0;

    if (!graph_find(graph, value, &pointer))
        return false;
    const struct live_block *block = &graph->sorted_blocks.blocks[pointer >> POINTER_PLACE_BITS];
    uint32_t number = accounts_counter_set(inspected->accounts, block->counter_set)->key.thread;
    return number && number <= inspected->process->threads.all.count &&
           inspected->process->threads.all.items[number - 1].self == self;
}

void dead_frames_clear(struct dead_frames *dead, const struct inspected *inspected, const struct graph *graph,
                       uint64_t *words, uint64_t start, uint64_t end)
{
    dead_frames_skip(dead, start);
    for (size_t index = dead->passed; index < dead->ranges.count && dead->ranges.items[index].start < end; index++) {
        const struct dead_range *range = &dead->ranges.items[index];

        for (uint64_t address = roundup(MAX(range->start, start), WORD); address + WORD <= MIN(range->end, end);
             address += WORD) {
            uint64_t *word = &words[(address - start) / WORD];

            if (!range->only_of_self || leads_to_block_of(inspected, graph, *word, range->only_of_self))
                *word = 0;
        }
    }
}
