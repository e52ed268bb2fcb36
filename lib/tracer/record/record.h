/* Writing records into a ring. The frequent ones take no lock and make no system call. All keep errno. */
#pragma once

#include "tracer/record/stamp.h"
#include "wire/records.h"

enum { RECORD_PREFETCH_WORDS = 64 };

/* Waits for room. Fails once the session is over. */
bool record_make_room(struct thread *thread, uint32_t words);
void record_flush(void);

ALWAYS_INLINE bool record_reserve(struct thread *thread, uint32_t words)
{
    return LIKELY(thread->limit - thread->head >= words) || record_make_room(thread, words);
}

/* A flush takes the lock, so inside an allocator it is left to the next record. */
ALWAYS_INLINE void record_publish(struct thread *thread, uint32_t words, uint64_t stamp, bool in_allocator)
{
    thread->head += words;
    atomic_store_explicit(&thread->ring->head, thread->head, memory_order_release);
    if (UNLIKELY(stamp > atomic_load_explicit(&session.flush_stamp, memory_order_relaxed)) && !in_allocator)
        record_flush();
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

    /* The daemon has read this part of the buffer, so its lines have to be fetched from another core. */
    __builtin_prefetch(&buffer[(position + RECORD_PREFETCH_WORDS) & mask], 1);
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
    /* Reading the clock may wait for all before it, so it goes ahead of the unwinding. */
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

/* The rare records: a structure of whole words, then up to WIRE_MAX_TEXT bytes of text. */
void record_write_note(struct thread *thread, enum wire_type type, const void *body, size_t body_size, const char *text,
                       size_t text_size);
/* The same, in the common ring. */
void record_note(enum wire_type type, const void *body, size_t body_size, const char *text, size_t text_size);
void record_problem(enum wire_problem_kind kind, int error_number, uintptr_t address, const char *detail);

/* Waits until the daemon has opened the files of the new modules, which may be deleted as soon as dlopen returns, and
 * applies the patches that it sends for them. Goes on without if the daemon is too slow. */
void record_ask_for_patches(void);
/* Waits for as long as the daemon is at work on it. */
void record_ask_for_scan(void);
