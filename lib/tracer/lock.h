/* The tracer's one lock, for everything that is rare. A thread may take it again while it holds it.
 *
 * Signals are blocked while it is held, so no handler can enter the tracer half-way or jump out with the lock.
 * Its holder never calls the program's allocator or takes a lock of the loader. */
#pragma once

#include <stdbool.h>

void lock_take(void);
void lock_release(void);
/* By this thread. */
bool lock_is_held(void);
/* Whether any thread holds it or waits for it, and so has signals blocked for our sake. */
bool lock_has_users(void);

/* In the child of a fork that ran no handlers: whether a thread that no longer exists held the lock. */
bool lock_is_abandoned(void);
