#include "tracer/lock.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>

#include "tracer/system.h"

enum { FREE, HELD, CONTENDED };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Blocking a signal that the thread itself raises would kill the process. */
static const uint64_t blocked_signals = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                                          SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));

static _Atomic uint32_t state;
static uint64_t holder_signals;
static THREAD_LOCAL unsigned depth;

void lock_take(void)
{
    uint64_t previous_signals = 0;
    uint32_t expected = FREE;

    if (depth) {
        depth++;
        return;
    }
    KEEP_ERRNO;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked_signals, &previous_signals, sizeof blocked_signals);
    if (!atomic_compare_exchange_strong(&state, &expected, HELD))
        while (atomic_exchange(&state, CONTENDED) != FREE)
            syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL, NULL, 0);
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
        syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous_signals, NULL, sizeof previous_signals);
}

bool lock_is_held(void)
{
    return depth;
}

bool lock_is_abandoned(void)
{
    return !depth && atomic_load(&state) != FREE;
}
