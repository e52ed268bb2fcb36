/* Writing records into a ring: room, publishing, and the rare records, called notes. hooks/event.h writes the frequent
 * ones. Every function keeps errno. */
#pragma once

#include "tracer/record/stamp.h"
#include "wire/records.h"

/* Waits until the ring has room for `words`. Fails once the session is over. */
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

/* Writes a note: a `body` of whole words, then up to WIRE_MAX_TEXT bytes of text. */
void record_write_note(struct thread *thread, enum wire_type type, const void *body, size_t body_size, const char *text,
                       size_t text_size);
/* These three write a note into the common ring, and take the lock. */
void record_note(enum wire_type type, const void *body, size_t body_size, const char *text, size_t text_size);
void record_number(enum wire_type type, uint64_t number);
void record_problem(enum wire_problem_kind kind, int error_number, uintptr_t address, const char *detail);

/* Writes a request that the daemon will reply to. Returns its number, or 0 if nothing is being recorded. */
uint32_t record_request(enum wire_type type);
