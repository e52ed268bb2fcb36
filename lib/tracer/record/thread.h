/* The state of threads. A `struct thread` is a ring with its unwinder, and has one user at a time; see
 * lifecycle/thread_pool.h for how threads get one. `thread_locals` is what the hooks keep in each thread's TLS. */
#pragma once

#include "tracer/call.h"
#include "tracer/session.h"
#include "tracer/system/lock.h"

struct thread {
    const uintptr_t *volatile busy; /* the frame of the hook that is using this state, or NULL */
    uint64_t *buffer;
    struct wire_ring *ring;
    struct unwinder *unwinder;
    uint32_t mask;
    uint32_t head;
    uint32_t limit; /* the position up to which there is known to be room */
    int32_t tid;
    uint32_t index;
    uint32_t stamps; /* this and the next belong to stamp.h */
    bool has_claimed;
};

struct thread_locals {
    struct thread *thread;
    const uintptr_t *allocator_frame; /* the frame of the hook whose real function is running, or NULL */
    uint64_t until_sampled;           /* bytes up to and including the next sampled one; 0 without sampling */
    uint64_t random;
    uint64_t requested_size;     /* the size that the outermost patched call asked for; 0 once it has failed */
    uint32_t sampled_generation; /* the session for which `until_sampled` and `random` are set up */
    uint32_t generation;         /* the session for which `thread` is set up */
    uint32_t known_generation;   /* the last session to which this thread introduced itself */
    uint8_t until_timed;         /* calls of malloc and free until the next one is timed */
    uint8_t allocator_heap;      /* the heap of the hook at `allocator_frame` */
    uint8_t moves;               /* how many calls of realloc the thread is inside */
    bool must_park;              /* park once `moves` is 0; see thread_parking.h */
    bool suppressed;             /* the thread is allocating for the tracer, so nothing is recorded */
};

extern HIDDEN THREAD_LOCAL struct thread_locals thread_locals;

/* Every state that has been created, by the index of its ring. lifecycle/thread_pool.c adds to them, under the lock. */
extern HIDDEN struct thread *thread_states[WIRE_RINGS];
extern HIDDEN _Atomic uint32_t thread_count;

/* Takes the lock and returns the common ring's state, for a record about the whole process. lock_release gives it
 * back. Returns NULL, without the lock, if nothing is being recorded. Keeps errno. */
struct thread *thread_acquire_common(void);

/* Whether the hook with `frame` was left by a jump or an exception, judging from a later call on the same thread. */
bool thread_frame_is_stale(const uintptr_t *frame, const struct call *call);

/* Whether any thread is in the middle of a record. Called with the lock held. */
bool threads_are_busy(void);
/* Waits, for a second at most, until each other thread has been seen outside the tracer. */
void threads_let_finish(void);
