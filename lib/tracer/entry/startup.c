#include "tracer/entry/startup.h"

#include "tracer/hooks/debug_allocator.h"
#include "tracer/hooks/jemalloc_statistics.h"
#include "tracer/hooks/loader_watch.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/session_control.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/modules/real_functions.h"
#include "tracer/patch/patches.h"
#include "tracer/record/record.h"
#include "tracer/system/fork_gate.h"
#include "tracer/system/loader_lock.h"
#include "tracer/system/lock.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/transport.h"
#include "tracer/unwind/unwinder.h"

bool startup_set_up(int libunwind)
{
    static bool is_set_up;
    int open_error = errno;
    bool is_first = !is_set_up && system_create_wiped_page();

    if (is_first) {
        is_set_up = true;
        forks_watch();
    }
    /* An earlier attach may have found no memory for libunwind. */
    if (is_first || (session.unwinder_error == ENOMEM && !session_is_running())) {
        session.unwinder_error = 0;
        if (!unwind_start(libunwind))
            session.unwinder_error = libunwind < 0 ? open_error : errno;
    }
    if (libunwind >= 0)
        system_close(libunwind);
    return is_set_up;
}

struct start {
    enum wire_origin origin;
    const struct wire_patch *patches;
    size_t patch_count;
    bool begun;
    int error_number;
};

/* Runs under the loader's lock, and takes the tracer's, so that no other thread records until the modules are known. */
static int start_while_loader_is_still(struct dl_phdr_info *info UNUSED, size_t size UNUSED, void *context)
{
    struct start *start = context;

    if (unwind_makes_own_calls())
        loader_lock_find();
    HOLD_LOCK;
    start->begun = session_begin(start->origin, connection_open());
    start->error_number = errno;
    if (start->begun) {
        loader_watch_start();
        real_note_modules();
        jemalloc_statistics_start();
        if (session.checks && start->origin == WIRE_ORIGIN_EXEC && !allocator_code_library.size)
            debug_allocator_install();
        for (size_t index = 0; index < start->patch_count; index++)
            patches_adopt(&start->patches[index]);
    }
    return 1;
}

void startup_decline(const char *reason)
{
    session.scans_at_exit = false;
    session.transport = WIRE_TRANSPORT_STREAM; /* a stream leaves no shared memory in the process */
    HOLD_LOCK;
    if (session_begin(WIRE_ORIGIN_EXEC, connection_open())) {
        record_problem(WIRE_PROBLEM_NOT_TRACED, 0, 0, reason);
        transport_notify();
        session_stop();
    }
}

bool startup_begin(enum wire_origin origin, const struct wire_patch *patches, size_t patch_count)
{
    struct start start = {.origin = origin, .patches = patches, .patch_count = patch_count};

    session.attached = origin == WIRE_ORIGIN_ATTACH;
    session.pauses = 0;
    fork_gate_enter();
    dl_iterate_phdr(start_while_loader_is_still, &start);
    fork_gate_leave();
    if (start.begun && !session.attached)
        loader_watch_ask_for_patches();
    errno = start.error_number;
    return start.begun;
}
