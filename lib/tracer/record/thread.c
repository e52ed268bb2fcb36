#include "tracer/record/thread.h"

#include <signal.h>

enum { FINISH_PAUSE_NS = 20000, FINISH_TIMEOUT_NS = NS_PER_SECOND };

THREAD_LOCAL struct thread_locals thread_locals = {.generation = UINT32_MAX};
struct thread *thread_states[WIRE_RINGS];
_Atomic uint32_t thread_count;

bool threads_are_busy(void)
{
    for (uint32_t index = 0; index < thread_count; index++)
        if (thread_states[index]->busy)
            return true;
    return false;
}

void threads_let_finish(void)
{
    uint64_t deadline_ns = wire_monotonic_ns() + FINISH_TIMEOUT_NS;
    uint32_t count = thread_count;

    for (uint32_t index = 0; index < count; index++)
        while (thread_states[index]->busy && thread_states[index] != thread_locals.thread &&
               wire_monotonic_ns() < deadline_ns)
            system_pause(FINISH_PAUSE_NS);
}

struct thread *thread_acquire_common(void)
{
    lock_take();
    if (session_is_running() && thread_count)
        return thread_states[WIRE_COMMON_RING];
    lock_release();
    return NULL;
}

bool thread_frame_is_stale(const uintptr_t *frame, const struct call *call)
{
    KEEP_ERRNO;
    stack_t signal_stack = {0};

    /* A nested call has a lower frame, unless it is in a handler on a signal stack, which may lie anywhere. */
    return call->frame >= frame && system_call(SYS_sigaltstack, NULL, &signal_stack) == 0 &&
           !(signal_stack.ss_flags & SS_ONSTACK);
}
