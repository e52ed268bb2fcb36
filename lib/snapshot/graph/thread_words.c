#include "snapshot/graph/thread_words.h"

#include "base/search.h"
#include "base/sort.h"

struct stack_top {
    uint64_t lowest_used;
    int32_t tid;
};

struct stack_reader {
    struct memory_source *source;
    thread_words_visitor *visit;
    void *context;
    VECTOR(struct stack_top) tops; /* sorted by address */
};

static void visit_range(const struct stack_reader *reader, uint64_t start, uint64_t end, int32_t tid)
{
    for (struct word_run run = {.address = start}; memory_source_next_run(reader->source, &run, end);)
        reader->visit(reader->context, &(struct thread_words){run.words, run.count, tid, false});
}

/* A stack that no thread is in is read whole, since its thread may be on a signal's stack or a coroutine's. */
static void visit_stack(const struct stack_reader *reader, const struct source_region *region)
{
    const struct thread_stack *stack = thread_stacks_find(&reader->source->stacks, region->start);
    size_t below = BINARY_SEARCH(index, reader->tops.count, reader->tops.items[index].lowest_used < region->start);
    const struct stack_top *top = below < reader->tops.count ? &reader->tops.items[below] : NULL;

    if (top && top->lowest_used < region->end)
        visit_range(reader, top->lowest_used, region->end, top->tid);
    else if (stack && stack->has_ended && stack->descriptor)
        visit_range(reader, MAX(region->start, stack->descriptor), region->end, 0);
    else
        visit_range(reader, region->start, region->end, 0);
}

void thread_words_visit(struct memory_source *source, thread_words_visitor *visit, void *context)
{
    struct stack_reader reader = {.source = source, .visit = visit, .context = context};

    VECTOR_EACH (thread, &source->threads)
        *VECTOR_ADD(&reader.tops) = (struct stack_top){thread->lowest_used, thread->tid};
    VECTOR_SORT_BY(&reader.tops, lowest_used, SORT_ASCENDING);
    VECTOR_EACH (region, &source->regions)
        if (region->kind == REGION_STACK)
            visit_stack(&reader, region);
    VECTOR_EACH (thread, &source->threads)
        visit(context, &(struct thread_words){thread->registers, HELD_REGISTER_WORDS, thread->tid, false});
    VECTOR_FREE(&reader.tops);
}
