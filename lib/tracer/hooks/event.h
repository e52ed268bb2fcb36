/* Recording an event in the calling thread's own ring. This is the hot path: in the common case it takes no lock and
 * makes no system call. Everything here keeps errno. */
#pragma once

#include "tracer/record/record.h"
#include "tracer/unwind/unwinder.h"

enum { EVENT_PREFETCH_WORDS = 64 };

struct thread *thread_acquire_slowly(const struct call *call);

/* Returns the state that this call may write records with until thread_release, or NULL if nothing is recorded. */
ALWAYS_INLINE struct thread *thread_acquire(const struct call *call)
{
    struct thread *thread = thread_locals.thread;

    if (UNLIKELY(thread_locals.generation != session_generation() || thread->busy))
        return thread_acquire_slowly(call);
    thread->busy = call->frame;
    atomic_signal_fence(memory_order_seq_cst);
    /* A detach and an attach may both have happened between the first check and the claim. */
    if (UNLIKELY(thread_locals.generation != session_generation())) {
        thread->busy = NULL;
        return thread_acquire_slowly(call);
    }
    return thread;
}

ALWAYS_INLINE void thread_release(struct thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(thread->index == WIRE_COMMON_RING))
        lock_release();
    else
        thread->busy = NULL;
}

ALWAYS_INLINE void record_write(struct thread *thread, union wire_header header, uint64_t stamp, const uint64_t *values,
                                uint32_t count, struct stack_change stack)
{
    uint32_t words = WIRE_PREFIX_WORDS + count + stack.added_count;

    if (!record_reserve(thread, words))
        return;
    uint64_t *buffer = thread->buffer;
    uint32_t mask = thread->mask;
    uint32_t position = thread->head;

    /* The daemon has read this part of the buffer, so its cache lines have to be fetched from another core. */
    __builtin_prefetch(&buffer[(position + EVENT_PREFETCH_WORDS) & mask], 1);
    header.words = (uint16_t)words;
    header.kept = (uint16_t)stack.kept;
    buffer[position++ & mask] = header.word;
    buffer[position++ & mask] = stamp;
    for (uint32_t index = 0; index < count; index++)
        buffer[position++ & mask] = values[index];
    for (uint32_t index = 0; index < stack.added_count; index++)
        buffer[position++ & mask] = stack.added[index];
    record_publish(thread, words, stamp, header.backed_heap);
}

ALWAYS_INLINE void record_event(const struct call *call, enum wire_type type, const uint64_t *values, uint32_t count,
                                bool with_stack)
{
    struct thread *thread = thread_acquire(call);

    if (UNLIKELY(!thread))
        return;
    /* Reading the clock may wait for all earlier instructions, so it is done before the stack is walked. */
    uint64_t stamp = stamp_record(thread);
    record_write(
        thread,
        (union wire_header){.type = type, .detail = call->detail, .heap = call->heap, .backed_heap = call->backed_heap},
        stamp, values, count, with_stack ? unwinder_capture(thread->unwinder, call, thread) : (struct stack_change){0});
    thread_release(thread);
}

static inline void record_heap_event(const struct call *call, enum wire_heap_event event, uint64_t first,
                                     uint64_t second)
{
    struct call described = *call;

    described.detail = event;
    record_event(&described, WIRE_HEAP_EVENT, (uint64_t[]){first, second}, 2, false);
}
