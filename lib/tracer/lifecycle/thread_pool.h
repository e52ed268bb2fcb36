/* Handing out rings and unwinders to threads.
 *
 * A thread keeps its state until it dies, so even its last TLS destructor is recorded like any other call. Nothing
 * runs at its exit: a new thread takes over the state of one that the kernel no longer knows. A thread that has no
 * state of its own borrows the common ring, under the lock. That happens when there are more threads than rings, in a
 * signal handler that interrupted the tracer, and in a vfork child. */
#pragma once

#include "tracer/record/thread.h"

/* Prepares the common ring for a new session. Called with the lock held. */
void thread_pool_reset(void);
/* Returns the calling thread's own state, marked as busy, or else the common ring's, with the lock held. Returns NULL
 * if nothing is being recorded. */
struct thread *thread_pool_claim(const struct call *call);
