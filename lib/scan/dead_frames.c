#include "scan/dead_frames.h"

#include "base/sort.h"

static void add_range(struct dead_frames *dead, uint64_t start, uint64_t end, uint64_t only_of_self)
{
    if (start < end)
        *VECTOR_ADD(&dead->ranges) = (struct dead_range){start, end, only_of_self};
}

/* A stack is dead below the lowest word that its thread uses. All of it counts as live if the thread is running on
 * another stack for now, or has neither ended nor been stopped. */
static void add_stacks(struct dead_frames *dead, const struct scan_target *target, const struct address_space *space)
{
    const struct thread_stacks *stacks = &space->stacks;
    AUTO_FREE uint64_t *lowest_used = memory_allocate(stacks->list.count + 1, sizeof *lowest_used);

    dead->tids = memory_allocate(stacks->list.count + 1, sizeof *dead->tids);
    VECTOR_EACH (thread, &target->threads) {
        const struct thread_stack *current = thread_stacks_find(stacks, thread->lowest_used);
        const struct thread_stack *own = thread_stacks_find(stacks, thread->self);
        struct thread_stack unlisted;

        if (own && own != current) {
            lowest_used[own - stacks->list.items] = own->start;
            dead->tids[own - stacks->list.items] = thread->tid;
        }
        if (current) {
            uint64_t *lowest = &lowest_used[current - stacks->list.items];

            *lowest = *lowest ? MIN(*lowest, thread->lowest_used) : thread->lowest_used;
            dead->tids[current - stacks->list.items] = thread->tid;
        } else if (thread_stack_read_unlisted(&unlisted, byte_reader_of_descriptor(space->memory), thread->self) &&
                   thread->lowest_used < unlisted.descriptor) {
            /* Before glibc 2.34, the list of the stacks that the program supplied is not found. */
            add_range(dead, unlisted.start, thread->lowest_used, 0);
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

/* A stack that came from malloc may have been freed since, and be part of another block. */
static bool was_reallocated(const struct graph *graph, const struct thread_stack *stack, int64_t thread_started_ms)
{
    const struct scan_block *block = graph_find_block(graph, stack->descriptor);

    if (!block)
        block = graph_find_block(graph, stack->start);
    return block && (block->address > stack->start || block_end(block) < stack->end ||
                     (int32_t)(block_describe(graph->sources, block).allocated_ms - (uint32_t)thread_started_ms) > 0);
}

/* libc forgets a stack that the program supplied once its thread is joined, but the descriptor stays on the stack. Of
 * the threads that have had one descriptor, only the latest counts. */
static void add_abandoned_stacks(struct dead_frames *dead, const struct scan_target *target,
                                 const struct address_space *space)
{
    CLEANUP(map_deinit) struct map seen = {0};
    struct thread_stack stack;

    VECTOR_EACH (thread, &target->threads)
        map_put(&seen, thread->self, 1);
    for (size_t count = target->ended_threads.count; count > 0; count--) {
        const struct ended_thread *thread = &target->ended_threads.items[count - 1];

        if (map_get(&seen, thread->self))
            continue;
        map_put(&seen, thread->self, 1);
        if (!thread_stack_read_unlisted(&stack, byte_reader_of_descriptor(space->memory), thread->self) ||
            was_reallocated(dead->graph, &stack, thread->started_ms))
            continue;
        const struct thread_stack *listed = thread_stacks_seek(&space->stacks, stack.start);
        if (!listed || listed->start >= stack.end)
            add_range(dead, stack.start, stack.end, thread->self);
    }
}

void dead_frames_init(struct dead_frames *dead, const struct scan_target *target, const struct address_space *space,
                      const struct graph *graph)
{
    *dead = (struct dead_frames){.graph = graph};
    add_stacks(dead, target, space);
    add_abandoned_stacks(dead, target, space);
    VECTOR_SORT_BY(&dead->ranges, start, SORT_ASCENDING);
}

void dead_frames_deinit(struct dead_frames *dead)
{
    VECTOR_FREE(&dead->ranges);
    free(dead->tids);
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

static bool leads_to_block_of(const struct graph *graph, uint64_t value, uint64_t thread_self)
{
    const struct scan_block *block = graph_find_block(graph, value);

    return block && block_describe(graph->sources, block).thread_self == thread_self;
}

void dead_frames_clear(struct dead_frames *dead, uint64_t *words, uint64_t start, uint64_t end)
{
    dead_frames_skip(dead, start);
    for (size_t index = dead->passed; index < dead->ranges.count && dead->ranges.items[index].start < end; index++) {
        const struct dead_range *range = &dead->ranges.items[index];

        for (uint64_t address = roundup(MAX(range->start, start), WORD); address + WORD <= MIN(range->end, end);
             address += WORD) {
            uint64_t *word = &words[(address - start) / WORD];

            if (!range->only_of_self || leads_to_block_of(dead->graph, *word, range->only_of_self))
                *word = 0;
        }
    }
}
