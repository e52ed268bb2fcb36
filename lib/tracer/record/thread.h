/* A thread's ring and unwinder.
 *
 * A thread keeps its state until it dies, so even its last TLS destructor is recorded like any other call. Nothing
 * runs at its exit: a new thread takes over the state of one that the kernel no longer knows. Where a thread has no
 * state of its own to use, it borrows the common ring under the lock: when there are more threads than rings, in a
 * signal handler that interrupted the tracer, and in a vfork child. */
#pragma once

#include "tracer/call.h"
#include "tracer/session.h"

struct thread {
    const uintptr_t *volatile busy; /* the frame of the hook that is using this state, or NULL */
    uint64_t *buffer;
    struct wire_ring *ring;
    struct unwinder *unwinder;
    uint32_t mask;
    uint32_t head;
    uint32_t limit; /* it may write up to here before it looks at the daemon's progress */
    int32_t tid;
    uint32_t index;
    uint32_t stamps; /* these two are for stamp.h */
    bool has_claimed;
};

struct thread_locals {
    struct thread *thread;
    const uintptr_t *allocator_frame; /* of the hook whose real function is running, or NULL */
    uint64_t until_sampled;           /* bytes, up to and with the next that is sampled; 0 unless the session samples */
    uint64_t random;
    uint64_t requested_size;     /* by the latest outermost call of a patched function, until a failure has been sent */
    uint32_t sampled_generation; /* the session that those two are for */
    uint32_t generation;         /* the session for which `thread` is set up */
    uint32_t known_generation;   /* the last session to which this thread introduced itself */
    uint8_t until_timed;         /* calls of malloc and free */
    uint8_t allocator_heap;      /* of that hook */
    uint8_t moves;               /* calls of realloc that it is in */
    bool must_park;              /* once it has left them; see parking.h */
    bool suppressed;             /* what is allocated now is for the tracer's sake */
};

extern HIDDEN THREAD_LOCAL struct thread_locals thread_locals;

/* Every state that has been created, by the index of its ring. thread_pool.c adds to these, under the lock. */
extern HIDDEN struct thread *thread_states[WIRE_RINGS];
extern HIDDEN _Atomic uint32_t thread_count;

/* Takes the lock and returns the common ring's state, for a record about the whole process. Returns NULL, without the
 * lock, if nothing is being recorded. Keeps errno. */
struct thread *thread_acquire_common(void);
void thread_release_common(void);

/* Whether the hook with `frame` was left by a jump or an exception, judging from a later call on the same thread. */
bool thread_frame_is_stale(const uintptr_t *frame, const struct call *call);

/* Whether any thread is in the middle of a record. Called with the lock held. */
bool threads_are_busy(void);
/* Waits, for a second at most, until each other thread has been seen outside the tracer. */
void threads_let_finish(void);
