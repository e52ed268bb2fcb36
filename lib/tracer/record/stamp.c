#include "tracer/record/stamp.h"

const struct thread *_Atomic stamp_sole_writer;

uint64_t stamp_from_counter(void)
{
    _Atomic uint64_t *counter = &session.region->counter;
    uint64_t now = wire_monotonic_ns();
    uint64_t last = atomic_load_explicit(counter, memory_order_relaxed);

    while (!atomic_compare_exchange_weak(counter, &last, now > last ? now : last + 1))
        ;
    return now > last ? now : last + 1;
}

/* Many threads use the common ring, so it is never the sole writer. */
void stamp_change_sole_writer(struct thread *thread)
{
    const struct thread *none = NULL;

    thread->has_claimed = session.clock == WIRE_CLOCK_TSC && thread->index != WIRE_COMMON_RING &&
                          thread->stamps % STAMPS_PER_CLAIM == 0 &&
                          atomic_compare_exchange_strong(&stamp_sole_writer, &none, thread);
    if (thread->has_claimed)
        wire_complete_until(session.region, session.clock); /* only for its fence */
    else
        atomic_store_explicit(&stamp_sole_writer, NULL, memory_order_release);
}
