/* Parking: stopping the other threads for good, at the moment when the process would have ended.
 *
 * Each is sent a signal that glibc keeps for itself and lets no program block. The handler notes the thread's registers
 * and never returns. Nothing here is undone, so the process must end afterwards. */
#pragma once

#include "tracer/record/thread.h"

struct parked_thread {
    const struct parked_thread *next;
    const void *context; /* the ucontext_t of the signal that parked it; NULL if it parked itself */
    uintptr_t self;
    int32_t tid;
};

/* Blocks every signal. If another thread is already ending the process, this one is parked and does not return. */
void parking_claim_exit(int status);
/* Returns NULL once no other thread can run, or else why one of them cannot be stopped. */
const char *parking_stop_others(void);

extern HIDDEN const struct parked_thread *_Atomic parked_threads;
void parking_describe(const struct parked_thread *parked, struct wire_parked *description);

_Noreturn void parking_park_self(void);

/* A thread is not parked while realloc moves a block, since the scan would miss the pointers in that block. */
ALWAYS_INLINE void parking_begin_move(void)
{
    thread_locals.moves++;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Call this for a thread that has left realloc by a jump or an exception. */
static inline void parking_forget_moves(void)
{
    thread_locals.moves = 0;
    if (thread_locals.must_park)
        parking_park_self();
}

ALWAYS_INLINE void parking_end_move(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread_locals.moves--;
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(thread_locals.must_park) && !thread_locals.moves)
        parking_park_self();
}
