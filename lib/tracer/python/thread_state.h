/* Finding the calling thread's PyThreadState, whether or not it holds the GIL.
 *
 * CPython keeps it under a pthread key, or from 3.15 in a thread-local variable. Neither is exported, and where they
 * are differs between builds. So the place is learnt once, by looking for a state that names the calling thread. */
#pragma once

#include "tracer/call.h"
#include "tracer/system/system.h"

/* What one thread remembers. All zeros knows nothing. */
struct python_thread {
    uintptr_t state; /* the last that proved to be one */
    uintptr_t rejected;
    uint64_t searched; /* a hash of what the places held at the last search */
    const uintptr_t *tls;
};

/* Returns 0 if the thread has none, or if its frames may be gone. Keeps errno. */
uintptr_t python_thread_state(struct python_thread *thread, const struct call *call);
/* The same for a free. It searches for nothing and follows no pointer, so the result is only good for comparing. */
uintptr_t python_thread_state_unchecked(const struct call *call);
/* For a new interpreter. */
void python_threads_forget(void);
