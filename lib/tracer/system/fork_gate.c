#include "tracer/system/fork_gate.h"

#include "base/constants.h"
#include "tracer/system/system.h"
#include "tracer/system/wiped_page.h"
#include "wire/clock.h"

enum { PAUSE_NS = 50000, TIMEOUT_NS = NS_PER_SECOND };

/* A signal handler or a fork handler may come to the gate on a thread that is already there. */
static THREAD_LOCAL uint8_t times_entered;
static THREAD_LOCAL uint8_t times_closed;

/* The deadline counts from the start of the fork, so a stalled fork delays the other threads by one second in all. */
static _Atomic uint64_t latest_deadline_ns;

static bool wait_for_zero(const _Atomic int32_t *count, uint64_t deadline_ns)
{
    KEEP_ERRNO;

    while (*count > 0) {
        if (wire_monotonic_ns() > deadline_ns)
            return false;
        system_pause(PAUSE_NS);
    }
    return true;
}

void fork_gate_enter(void)
{
    times_entered++;
    if (times_entered > 1)
        return;
    wiped_page->threads_in_gate++;
    if (wiped_page->forking_threads <= 0 || times_closed)
        return;
    uint64_t deadline_ns = latest_deadline_ns;
    for (bool is_open = true; is_open && wiped_page->forking_threads > 0;) {
        wiped_page->threads_in_gate--;
        is_open = wait_for_zero(&wiped_page->forking_threads, deadline_ns);
        wiped_page->threads_in_gate++;
    }
}

void fork_gate_leave(void)
{
    if (!times_entered)
        return;
    times_entered--;
    if (!times_entered)
        wiped_page->threads_in_gate--;
}

void fork_gate_close(void)
{
    uint64_t deadline_ns = wire_monotonic_ns() + TIMEOUT_NS;

    latest_deadline_ns = deadline_ns;
    times_closed++;
    wiped_page->forking_threads++;
    if (!times_entered)
        wait_for_zero(&wiped_page->threads_in_gate, deadline_ns);
}

void fork_gate_open(void)
{
    if (!times_closed)
        return;
    times_closed--;
    wiped_page->forking_threads--;
}

void fork_gate_forget(void)
{
    times_entered = 0;
    times_closed = 0;
}
