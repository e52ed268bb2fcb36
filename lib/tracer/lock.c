#include "tracer/lock.h"

#include <linux/futex.h>
#include <stdatomic.h>

#include "tracer/signals.h"

enum { FREE, HELD, CONTENDED };

static _Atomic uint32_t state;
static _Atomic uint32_t users; /* the holder, and those that wait */
static uint64_t holder_signals;
static THREAD_LOCAL unsigned depth;

void lock_take(void)
{
    uint32_t expected = FREE;

    if (depth) {
        depth++;
        return;
    }
    KEEP_ERRNO;
    uint64_t previous_signals = signals_block();
    users++;
    if (!atomic_compare_exchange_strong(&state, &expected, HELD))
        while (atomic_exchange(&state, CONTENDED) != FREE)
            system_call(SYS_futex, &state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL, NULL, 0);
    holder_signals = previous_signals;
    depth = 1;
}

void lock_release(void)
{
    if (--depth)
        return;
    KEEP_ERRNO;
    uint64_t previous_signals = holder_signals;
    if (atomic_exchange(&state, FREE) == CONTENDED)
        system_call(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    users--;
    signals_restore(previous_signals);
}

bool lock_is_held(void)
{
    return depth;
}

bool lock_has_users(void)
{
    return users;
}

bool lock_is_abandoned(void)
{
    return !depth && atomic_load(&state) != FREE;
}
