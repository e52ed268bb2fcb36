/* The tracer's one lock, for everything that is rare. A thread may take it again while it holds it.
 *
 * Signals are blocked while it is held, so no handler can enter the tracer half-way or jump out with the lock. It is
 * the last in the order of docs/design.md: its holder waits for no other lock, and never calls the program's allocator.
 *
 * It is not held across a fork. A child finds it free, and may find another thread's work under it stopped at any
 * point, so what a child goes on using must make sense after each store. */
#pragma once

#include <stdatomic.h>

#include "tracer/system/compiler.h"

void lock_take(void);
void lock_release(void);
/* Whether the calling thread holds the lock. */
bool lock_is_held(void);

static inline void lock_release_at_end(const bool *holds_lock UNUSED)
{
    lock_release();
}

/* Takes the lock, and releases it when the enclosing block ends. */
#define HOLD_LOCK CLEANUP(lock_release_at_end) UNUSED bool holds_lock = (lock_take(), true)

/* A forked child that sees a store made after this fence also sees the stores made before it. */
static inline void lock_order_stores(void)
{
    atomic_thread_fence(memory_order_release);
}
