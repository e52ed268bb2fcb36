/* Stamps, which put the records of all threads in order; see wire/clock.h.
 *
 * An unfenced read of the TSC costs half as much as one that waits for earlier instructions, but it may run before the
 * load through which its thread learns of another's work. So only the sole writer uses it. A thread tries to become the
 * sole writer now and then, and any other thread that records ends that, after reading its own stamp. A thread that is
 * still the sole writer has therefore made a fenced read since every stamp that it can depend on. */
#pragma once

#include "tracer/cpu.h"
#include "tracer/record/thread.h"

/* A thread tries once in this many stamps, so that busy threads seldom pass the cache line between them. */
enum { STAMPS_PER_CLAIM = 1024 };

extern HIDDEN const struct thread *_Atomic stamp_sole_writer;

uint64_t stamp_from_counter(void);
/* Call this after a stamp by a thread that is not the sole writer. It claims that role or takes it from its holder. */
void stamp_change_sole_writer(struct thread *thread);

/* Reads the clock to measure a duration. A record needs stamp_record. */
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

ALWAYS_INLINE uint64_t stamp_record(struct thread *thread UNUSED)
{
    return stamp_now();
}

#endif
