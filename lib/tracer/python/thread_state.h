/* Finds the calling thread's PyThreadState, whether or not the thread holds the GIL.
 *
 * CPython keeps it in a slot: a pthread key, or from 3.15 a thread-local variable. Neither is exported, and both differ
 * between builds. So the slot is learnt once, by looking for a state that names the calling thread. */
#pragma once

#include "tracer/call.h"
#include "tracer/system/system.h"

/* What one thread remembers. It starts as zeros. */
struct python_thread {
    uintptr_t state;        /* the last value of the slot that proved to be this thread's state */
    uintptr_t rejected;     /* the last value that proved not to be */
    uint64_t searched_hash; /* of what all slots held at the last search */
    const uintptr_t *tls;
};

/* Returns 0 if the thread has no state, or if a shutdown may have freed its frames. Keeps errno. */
uintptr_t python_thread_state(struct python_thread *thread, const struct call *call);
/* A free uses this. It searches for nothing and follows no pointer, so the result is only good for comparing. */
uintptr_t python_thread_state_unchecked(const struct call *call);
/* Forgets the slots, which a new interpreter does not share. */
void python_threads_forget(void);
