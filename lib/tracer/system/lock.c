#include "tracer/system/lock.h"

#include "tracer/system/signals.h"
#include "tracer/system/wiped_page.h"

enum { FREE, HELD, CONTENDED };
/* Waiting threads retry at this interval, because a new seccomp filter may keep the holder from waking them. */
enum { RETRY_NS = 100000000 };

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
    wiped_page->lock_users++;
    if (!atomic_compare_exchange_strong(&wiped_page->lock, &expected, HELD))
        while (atomic_exchange(&wiped_page->lock, CONTENDED) != FREE)
            system_call(SYS_futex, &wiped_page->lock, FUTEX_WAIT_PRIVATE, CONTENDED,
                        &(struct timespec){.tv_nsec = RETRY_NS});
    holder_signals = previous_signals;
    depth = 1;
}

void lock_release(void)
{
    depth--;
    if (depth)
        return;
    KEEP_ERRNO;
    uint64_t previous_signals = holder_signals;
    if (atomic_exchange(&wiped_page->lock, FREE) == CONTENDED)
        system_call(SYS_futex, &wiped_page->lock, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    wiped_page->lock_users--;
    signals_restore(previous_signals);
}

bool lock_is_held(void)
{
    return depth;
}
