#include "tracer/process/process_exit.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer/hooks/debug_allocator.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/thread_parking.h"
#include "tracer/record/record.h"
#include "tracer/system/libc.h"
#include "tracer/system/lock.h"
#include "tracer/transport/transport.h"
#include "tracer/unwind/unwinder.h"

enum { EXIT_CODE_MASK = 0xff };

/* Sends the registers of every parked thread, and last those of the calling thread. */
static void send_threads(void)
{
    static struct wire_parked description; /* static, since exit may be called on a small stack */
    HOLD_LOCK;

    for (const struct parked_thread *parked = parked_threads; parked; parked = parked->next) {
        parking_describe(parked, &description);
        record_note(WIRE_PARKED, &description, sizeof description, NULL, 0);
    }
    description = (struct wire_parked){.tid = system_tid(), .self = (uintptr_t)pthread_self()};
    unwind_to_program(&description);
    record_note(WIRE_PARKED, &description, sizeof description, NULL, 0);
}

void process_exit_begin(int status)
{
    static THREAD_LOCAL bool has_begun; /* the exported _exit leads to the patched one */
    uint64_t code = (uint64_t)status & EXIT_CODE_MASK;

    /* A vfork child shares its parent's session, and may have no TLS: Chromium's has none. */
    if (session_generation() == GENERATION_OFF || (session_is_running() && system_pid() != session.pid))
        return;
    /* If this thread holds the lock, the program is exiting from the handler of a fault inside the tracer. */
    if (has_begun || lock_is_held() || !forks_ensure_session())
        return;
    has_begun = true;
    parking_claim_exit(status);
    bool scans = session.scans_at_exit && !session.sample_bytes;
    bool may_wait = scans || session.checks || session.transport == WIRE_TRANSPORT_STREAM;
    const char *obstacle = may_wait ? parking_stop_others() : NULL;
    transport_flush_early(true);
    record_number(WIRE_EXIT, code);
    debug_allocator_check_quarantine();
    if (!scans)
        return;
    if (obstacle) {
        record_problem(WIRE_PROBLEM_NO_SCAN, 0, 0, obstacle);
        return;
    }
    send_threads();
    uint32_t request = record_request(WIRE_SCAN);
    if (request)
        transport_wait_for_scan(request);
}

/* The rest of exit() takes locks that a parked thread may hold. So if _exit is not patched, this does that work first:
 * it runs the handlers of libraries that started before the tracer, and flushes the streams. */
static void at_exit(int status, void *unused UNUSED)
{
    if (session.exit_is_patched || !forks_ensure_session())
        return;
    libc.finalize(NULL);
    libc.fcloseall();
    process_exit_begin(status);
    system_call(SYS_exit_group, status);
}

void process_exit_watch(void)
{
    libc.on_exit(at_exit, NULL);
}
