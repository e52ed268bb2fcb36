#include "tracer/session.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "tracer/connection.h"
#include "tracer/lock.h"
#include "tracer/modules.h"
#include "tracer/next.h"
#include "tracer/record.h"
#include "tracer/reference.h"
#include "tracer/transport.h"

enum { EXIT_CODE_MASK = 0xff };

static _Atomic uint32_t generation_before_start = GENERATION_UNSTARTED;
static uint32_t next_generation = GENERATION_FIRST;

struct session session = {.generation = &generation_before_start};

/* Copied at the start, because programs write over their arguments. */
static char command[WIRE_MAX_TEXT];
static size_t command_size;

/* Made before a fork, so that the daemon expects the child even if the parent ends at once. */
static int child_socket = -1;

static bool has_value(char *const *environment, const char *name, const char *value)
{
    const char *found = system_find_variable(environment, name);

    return found && strcmp(found, value) == 0;
}

static enum wire_clock choose_clock(void)
{
    static const char expected[] = "tsc\n";
    char source[sizeof expected] = "";
    int tsc_mode = 0;

    if (syscall(SYS_prctl, PR_GET_TSC, &tsc_mode, 0, 0, 0) != 0 || tsc_mode != PR_TSC_ENABLE)
        return WIRE_CLOCK_COUNTER;
    int descriptor = system_open("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    if (descriptor < 0)
        return WIRE_CLOCK_COUNTER;
    syscall(SYS_read, descriptor, source, sizeof source - 1);
    system_close(descriptor);
    return strcmp(source, expected) == 0 ? WIRE_CLOCK_TSC : WIRE_CLOCK_COUNTER;
}

/* strtol needs libc's locale, which is not set up yet. */
static int32_t parse_pid(const char *text)
{
    uint32_t pid = 0;

    for (; *text >= '0' && *text <= '9'; text++)
        pid = pid * 10 + (uint32_t)(*text - '0');
    return (int32_t)pid;
}

static bool configure(char *const *environment)
{
    const char *path = system_find_variable(environment, WIRE_ENV_SOCKET);
    const char *only_pid = system_find_variable(environment, WIRE_ENV_ONLY_PID);

    if (!path || strlen(path) >= sizeof session.address.sun_path || getauxval(AT_SECURE) ||
        (only_pid && parse_pid(only_pid) != system_pid()))
        return false;
    session.address.sun_family = AF_UNIX;
    memcpy(session.address.sun_path, path, strlen(path) + 1);
    session.follows_children = !only_pid;
    session.self_check = has_value(environment, WIRE_ENV_SELF_CHECK, "1");
    session.transport =
        has_value(environment, WIRE_ENV_TRANSPORT, "stream") ? WIRE_TRANSPORT_STREAM : WIRE_TRANSPORT_SHARED;
    session.clock = has_value(environment, WIRE_ENV_CLOCK, "counter") ? WIRE_CLOCK_COUNTER : choose_clock();
    return true;
}

static void keep_command(char *const *arguments)
{
    for (; *arguments && command_size < sizeof command; arguments++) {
        size_t size = strnlen(*arguments, sizeof command - command_size - 1);

        memcpy(command + command_size, *arguments, size);
        command_size += size + 1;
    }
}

/* Called with the lock held. Takes the socket, which may be -1. */
static bool begin(enum wire_origin origin, int socket)
{
    int32_t parent_pid = origin == WIRE_ORIGIN_FORK ? session.pid : (int32_t)syscall(SYS_getppid);

    atomic_store(session.generation, GENERATION_OFF);
    session.pid = system_pid();
    session.token = wire_monotonic_ns();
    if (!transport_open(socket, origin, parent_pid))
        return false;
    threads_reset();
    atomic_store(session.generation, next_generation++);
    record_note(WIRE_COMMAND, NULL, 0, command, command_size);
    return true;
}

static void begin_in_child(int socket)
{
    if (begin(WIRE_ORIGIN_FORK, socket))
        modules_announce_again();
}

static void before_fork(void)
{
    KEEP_ERRNO;
    bool follow = session_ensure() && session.follows_children;

    reference_hold();
    lock_take();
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

static void start(char *const *arguments, char *const *environment)
{
    KEEP_ERRNO;
    size_t page_size = getauxval(AT_PAGESZ);

    atomic_store(session.generation, GENERATION_OFF);
    next_resolve();
    _Atomic uint32_t *page = configure(environment) ? system_map(page_size) : NULL;
    if (!page)
        return;
    /* Before Linux 4.14 this fails, and only forks that run handlers are noticed. */
    syscall(SYS_madvise, page, page_size, MADV_WIPEONFORK);
    atomic_store(page, GENERATION_OFF);
    session.generation = page;
    keep_command(arguments);
    const char *missing = unwind_start(system_find_variable(environment, WIRE_ENV_LIBUNWIND));
    int unwind_error = errno;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    lock_take();
    bool running = begin(WIRE_ORIGIN_EXEC, connection_open());
    lock_release();
    if (!running)
        return;
    if (missing)
        record_problem(WIRE_PROBLEM_NO_UNWINDER, unwind_error, 0, missing);
    modules_start();
    next_report_bypasses();
}

/* _Fork and a raw clone run no handlers. */
static void notice_fork(void)
{
    uint32_t expected = GENERATION_FORKED;

    if (!atomic_compare_exchange_strong(session.generation, &expected, GENERATION_OFF) || lock_is_abandoned())
        return;
    lock_take();
    begin_in_child(session.follows_children ? connection_open() : -1);
    lock_release();
}

bool session_ensure(void)
{
    KEEP_ERRNO;

    /* Only one library can be initialised first, so another's constructor may allocate before ours has run. */
    if (session_generation() == GENERATION_UNSTARTED && environ)
        start((char *const[]){program_invocation_name, NULL}, environ);
    if (session_generation() == GENERATION_FORKED)
        notice_fork();
    return session_generation() >= GENERATION_FIRST;
}

void session_give_up(void)
{
    atomic_store(session.generation, GENERATION_OFF);
    atomic_store(&session.region->status.gave_up, 1);
}

void session_note_exit(int status)
{
    uint64_t code = (uint64_t)status & EXIT_CODE_MASK;

    /* A vfork child ends here too, but shares its parent's session. */
    if (!session_ensure() || system_pid() != session.pid)
        return;
    transport_hurry(true);
    record_note(WIRE_EXIT, &code, sizeof code, NULL, 0);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    session_note_exit(status);
}

/* The library is linked with -z initfirst, so this runs before every other constructor, libc's included. Its exit
 * handler is therefore the last to run. */
__attribute__((constructor)) static void construct(int count, char **arguments, char **environment)
{
    (void)count;
    if (session_generation() == GENERATION_UNSTARTED)
        start(arguments, environment);
    if (session_generation() >= GENERATION_FIRST)
        on_exit(at_exit, NULL);
}
