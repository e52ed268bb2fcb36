#include "tracer/session.h"

#include <link.h>
#include <string.h>
#include <sys/prctl.h>

#include "tracer/entry/preload.h"
#include "tracer/hooks/debug_allocator.h"
#include "tracer/hooks/jemalloc_statistics.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/modules/real_functions.h"
#include "tracer/patch/patches.h"
#include "tracer/python.h"
#include "tracer/record/heaps.h"
#include "tracer/record/record.h"
#include "tracer/record/sampler.h"
#include "tracer/system/fork_gate.h"
#include "tracer/system/loader_lock.h"
#include "tracer/system/lock.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/transport.h"

struct session session;

/* All under the lock. */
static uint32_t next_generation = GENERATION_FIRST;
static enum { STAGE_OFF, STAGE_RUNNING, STAGE_STOPPING } stage; /* a child sees here what its parent was doing */
static int unwinder_error;
static char command[WIRE_MAX_TEXT]; /* a copy, because programs write over their arguments */
static size_t command_size;

enum wire_clock session_choose_clock(void)
{
    static const char expected[] = "tsc\n";
    char source[sizeof expected] = "";
    int tsc_mode = 0;

    if (system_call(SYS_prctl, PR_GET_TSC, &tsc_mode, 0, 0, 0) != 0 || tsc_mode != PR_TSC_ENABLE)
        return WIRE_CLOCK_COUNTER;
    int descriptor = system_open("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    if (descriptor < 0)
        return WIRE_CLOCK_COUNTER;
    system_call(SYS_read, descriptor, source, sizeof source - 1);
    system_close(descriptor);
    return strcmp(source, expected) == 0 ? WIRE_CLOCK_TSC : WIRE_CLOCK_COUNTER;
}

/* Called with the lock held. Takes the socket, which may be -1. */
static bool begin(enum wire_origin origin, int socket)
{
    int32_t parent_pid = origin == WIRE_ORIGIN_FORK ? session.pid : (int32_t)system_call(SYS_getppid);

    atomic_store(&wiped_page->generation, GENERATION_OFF);
    session.pid = system_pid();
    session.was_forked = origin == WIRE_ORIGIN_FORK;
    session.token = wire_monotonic_ns();
    /* A thread may still be finishing a record of the last session, which must not land in this one. */
    if (origin == WIRE_ORIGIN_ATTACH)
        transport_retire_region(threads_are_busy());
    stage = transport_open(socket, origin, parent_pid) ? STAGE_RUNNING : STAGE_OFF;
    if (stage == STAGE_OFF)
        return false;
    threads_reset();
    sampler_reset();
    atomic_store(&wiped_page->generation, next_generation++);
    record_note(WIRE_COMMAND, NULL, 0, command, command_size);
    if (session.sample_bytes)
        record_note(WIRE_SAMPLING, &session.sample_bytes, sizeof session.sample_bytes, NULL, 0);
    if (session.checks)
        record_note(WIRE_CHECKS, &(uint64_t){0}, sizeof(uint64_t), NULL, 0);
    if (*session.hooks)
        record_note(WIRE_HOOKS, NULL, 0, session.hooks, strnlen(session.hooks, sizeof session.hooks));
    record_note(WIRE_OWN_MEMORY, &(uint64_t){(uintptr_t)system_own_memory}, sizeof(uint64_t), NULL, 0);
    heaps_announce_again();
    if (session.pauses)
        record_note(WIRE_PAUSE, &(uint64_t){0}, sizeof(uint64_t), NULL, 0);
    if (loader_lock_is_lost() && !session.self_check)
        record_problem(WIRE_PROBLEM_LOADER_LOCK_LOST, 0, 0, "");
    if (unwinder_error)
        record_problem(WIRE_PROBLEM_NO_UNWINDER, unwinder_error, 0, "");
    return true;
}

bool session_was_running(void)
{
    return stage == STAGE_RUNNING;
}

void session_start_in_child(int socket)
{
    bool must_stop = stage == STAGE_STOPPING || (stage == STAGE_RUNNING && session.attached);

    loader_lock_check_in_child();
    if (stage == STAGE_RUNNING && begin(WIRE_ORIGIN_FORK, socket))
        module_list_announce_again();
    else if (must_stop)
        session_stop();
}

bool session_set_up(int libunwind)
{
    static bool is_set_up;
    int open_error = errno;
    bool is_first = !is_set_up && wiped_page_create();

    if (is_first) {
        is_set_up = true;
        forks_watch();
    }
    /* An earlier attach may have found no room for it. */
    if (is_first || (unwinder_error == ENOMEM && !session_is_running()))
        unwinder_error = unwind_start(libunwind) ? 0 : libunwind < 0 ? open_error : errno;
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

/* This holds the loader's lock and then ours, so that no other thread records until the modules are known. */
static int start_while_loader_is_still(struct dl_phdr_info *info, size_t size, void *context)
{
    struct start *start = context;

    (void)info;
    (void)size;
    if (unwind_makes_own_calls())
        loader_lock_find();
    lock_take();
    start->begun = begin(start->origin, connection_open());
    start->error_number = errno;
    if (start->begun) {
        modules_start();
        real_note_modules();
        jemalloc_statistics_start();
        if (session.checks && start->origin == WIRE_ORIGIN_EXEC && !allocator_code_library.size)
            debug_allocator_install();
        for (size_t index = 0; index < start->patch_count; index++)
            patches_adopt(&start->patches[index]);
    }
    lock_release();
    return 1;
}

static void keep_command(const char *arguments, size_t size)
{
    command_size = size < sizeof command ? size : sizeof command;
    memcpy(command, arguments, command_size);
}

void session_decline(const char *arguments, size_t size, const char *reason)
{
    keep_command(arguments, size);
    session.scans_at_exit = false;
    session.transport = WIRE_TRANSPORT_STREAM; /* which leaves no shared memory in the process */
    lock_take();
    if (begin(WIRE_ORIGIN_EXEC, connection_open())) {
        record_problem(WIRE_PROBLEM_NOT_TRACED, 0, 0, reason);
        transport_notify();
        session_stop();
    }
    lock_release();
}

bool session_start(enum wire_origin origin, const char *arguments, size_t size, const struct wire_patch *patches,
                   size_t patch_count)
{
    struct start start = {.origin = origin, .patches = patches, .patch_count = patch_count};

    keep_command(arguments, size);
    session.attached = origin == WIRE_ORIGIN_ATTACH;
    session.pauses = 0;
    fork_gate_enter();
    dl_iterate_phdr(start_while_loader_is_still, &start);
    fork_gate_leave();
    if (start.begun && !session.attached)
        record_ask_for_patches();
    errno = start.error_number;
    return start.begun;
}

bool session_ensure(void)
{
    KEEP_ERRNO;

    if (session_generation() == GENERATION_UNSTARTED)
        preload_start_late();
    if (session_generation() == GENERATION_FORKED)
        forks_notice_child();
    return session_is_running();
}

bool session_stop(void)
{
    KEEP_ERRNO;

    lock_take();
    atomic_store(&wiped_page->generation, GENERATION_OFF);
    stage = STAGE_STOPPING;
    lock_order_stores();
    bool restored = patches_remove();
    python_forget((struct range){0, UINTPTR_MAX}, true);
    module_list_close_interfaces();
    transport_close();
    connection_cut_control_socket();
    lock_order_stores();
    stage = STAGE_OFF;
    lock_release();
    return restored;
}

void session_give_up(void)
{
    atomic_store(&session.region->status.gave_up, 1);
    session_stop();
}
