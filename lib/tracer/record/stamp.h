/* Stamping records; wire/clock.h says why.
 *
 * A plain RDTSC costs half as much as one that waits for earlier instructions, but it may run before the load through
 * which its thread learns of another's work. So it is for the sole writer alone: the thread that was the last to
 * record. A thread claims that title now and then, and any other that records takes it away, after reading its own
 * stamp. A thread that still has the title has therefore read the clock, properly, since every stamp that it can depend
 * on. */
#pragma once

#include "tracer/cpu.h"
#include "tracer/record/thread.h"

/* Threads that are busy at once pass a cache line between them this seldom. */
enum { STAMPS_PER_CLAIM = 1024 };

extern HIDDEN const struct thread *_Atomic stamp_sole_writer;

uint64_t stamp_from_counter(void);
/* Goes after a stamp by another than the sole writer. */
void stamp_change_sole_writer(struct thread *thread);

/* For measuring, and not for a record. */
ALWAYS_INLINE uint64_t stamp_now(void)
{
    return LIKELY(session.clock == WIRE_CLOCK_TSC) ? wire_tsc() : stamp_from_counter();
}

#ifdef CPU_UNFENCED_TSC

/* The load waits for the stamp, since its address is computed from it. */
ALWAYS_INLINE const struct thread *stamp_sole_writer_after(uint64_t stamp)
{
    return atomic_load_explicit(&stamp_sole_writer + cpu_zero_after(stamp), memory_order_relaxed);
}

ALWAYS_INLINE uint64_t stamp_record(struct thread *thread)
{
    if (thread->has_claimed) {
        uint64_t stamp = CPU_UNFENCED_TSC();

        if (LIKELY(stamp_sole_writer_after(stamp) == thread))
            return stamp;
        thread->has_claimed = false;
    }
    uint64_t stamp = stamp_now();
    if (UNLIKELY(stamp_sole_writer_after(stamp) || ++thread->stamps % STAMPS_PER_CLAIM == 0))
        stamp_change_sole_writer(thread);
    return stamp;
}

#else

ALWAYS_INLINE uint64_t stamp_record(struct thread *thread)
{
    (void)thread;
    return stamp_now();
}

#endif
