#include "tracer/session.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "tracer/allocator_code.h"
#include "tracer/connection.h"
#include "tracer/guard.h"
#include "tracer/heaps.h"
#include "tracer/libc.h"
#include "tracer/lock.h"
#include "tracer/modules.h"
#include "tracer/next.h"
#include "tracer/patches.h"
#include "tracer/preload.h"
#include "tracer/python.h"
#include "tracer/record.h"
#include "tracer/reference.h"
#include "tracer/sampler.h"
#include "tracer/statistics.h"
#include "tracer/transport.h"

static _Atomic uint32_t generation_before_start = GENERATION_UNSTARTED;

struct session session = {.generation = &generation_before_start};

/* All under the lock. */
static uint32_t next_generation = GENERATION_FIRST;
static bool was_running; /* what a fork has wiped from the generation */
static int unwinder_error;
static char command[WIRE_MAX_TEXT]; /* a copy, because programs write over their arguments */
static size_t command_size;
static int child_socket = -1; /* made before a fork, so that the daemon expects the child even if the parent ends */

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

    atomic_store(session.generation, GENERATION_OFF);
    session.pid = system_pid();
    session.was_forked = origin == WIRE_ORIGIN_FORK;
    session.token = wire_monotonic_ns();
    /* A thread may still be finishing a record of the last session, which must not land in this one. */
    if (origin == WIRE_ORIGIN_ATTACH)
        transport_retire_region(threads_are_busy());
    if (!(was_running = transport_open(socket, origin, parent_pid)))
        return false;
    threads_reset();
    sampler_reset();
    atomic_store(session.generation, next_generation++);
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
    if (unwinder_error)
        record_problem(WIRE_PROBLEM_NO_UNWINDER, unwinder_error, 0, "");
    return true;
}

static void begin_in_child(int socket)
{
    if (begin(WIRE_ORIGIN_FORK, socket))
        modules_announce_again();
    else if (session.attached)
        session_stop();
}

static void before_fork(void)
{
    KEEP_ERRNO;
    bool follow = session_ensure() && session.follows_children;

    reference_hold();
    lock_take();
    follow &= session_is_running(); /* a detach may have had the lock first */
    record_note(WIRE_FORK, &(uint64_t){0}, sizeof(uint64_t), NULL, 0);
    child_socket = follow ? connection_open() : -1;
    if (follow && child_socket < 0)
        record_problem(WIRE_PROBLEM_CHILD_LOST, errno, 0, "");
}

static void after_fork_in_parent(void)
{
    KEEP_ERRNO;

    if (child_socket >= 0)
        system_close(child_socket);
    lock_release();
    reference_release(false);
}

static void after_fork_in_child(void)
{
    KEEP_ERRNO;

    reference_release(true);
    begin_in_child(child_socket);
    lock_release();
}

bool session_set_up(int libunwind)
{
    size_t page_size = getauxval(AT_PAGESZ);
    int open_error = errno;
    _Atomic uint32_t *page = session.generation == &generation_before_start ? system_map(page_size) : NULL;

    if (page) {
        /* Before Linux 4.14 this fails, and only forks that run handlers are noticed. */
        system_call(SYS_madvise, page, page_size, MADV_WIPEONFORK);
        atomic_store(page, GENERATION_OFF);
        session.generation = page;
        libc.register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
    }
    /* An earlier attach may have found no room for it. */
    if (page || (unwinder_error == ENOMEM && !session_is_running()))
        unwinder_error = unwind_start(libunwind) ? 0 : libunwind < 0 ? open_error : errno;
    if (libunwind >= 0)
        system_close(libunwind);
    return session.generation != &generation_before_start;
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
    lock_take();
    start->begun = begin(start->origin, connection_open());
    start->error_number = errno;
    if (start->begun) {
        modules_start();
        next_note_modules();
        statistics_start();
        if (session.checks && start->origin == WIRE_ORIGIN_EXEC && !allocator_code_library.size)
            guard_install();
        for (size_t index = 0; index < start->patch_count; index++)
            patches_adopt(&start->patches[index]);
    }
    lock_release();
    return 1;
}

bool session_start(enum wire_origin origin, const char *arguments, size_t size, const struct wire_patch *patches,
                   size_t patch_count)
{
    struct start start = {.origin = origin, .patches = patches, .patch_count = patch_count};

    command_size = size < sizeof command ? size : sizeof command;
    memcpy(command, arguments, command_size);
    session.attached = origin == WIRE_ORIGIN_ATTACH;
    session.pauses = 0;
    dl_iterate_phdr(start_while_loader_is_still, &start);
    if (start.begun && !session.attached)
        record_ask_for_patches();
    errno = start.error_number;
    return start.begun;
}

/* _Fork and a raw clone run no handlers. */
static void notice_fork(void)
{
    uint32_t expected = GENERATION_FORKED;

    if (!atomic_compare_exchange_strong(session.generation, &expected, GENERATION_OFF) || lock_is_abandoned())
        return;
    lock_take();
    begin_in_child(was_running && session.follows_children ? connection_open() : -1);
    lock_release();
}

bool session_ensure(void)
{
    KEEP_ERRNO;

    if (session_generation() == GENERATION_UNSTARTED)
        preload_start_late();
    if (session_generation() == GENERATION_FORKED)
        notice_fork();
    return session_is_running();
}

bool session_stop(void)
{
    KEEP_ERRNO;

    lock_take();
    atomic_store(session.generation, GENERATION_OFF);
    was_running = false;
    bool restored = patches_remove();
    python_forget((struct range){0, UINTPTR_MAX}, true);
    modules_close_interfaces();
    transport_close();
    connection_cut_lifeline();
    lock_release();
    return restored;
}

void session_give_up(void)
{
    atomic_store(&session.region->status.gave_up, 1);
    session_stop();
}
