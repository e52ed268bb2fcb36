#include "inject/x86_64/holder.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "inject/x86_64/stub.h"
#include "inject/x86_64/watchdog.h"
#include "inject/x86_64/world.h"

enum { DAEMON = STDIN_FILENO };

static struct held_thread describe(const struct tracee *tracee)
{
    struct held_thread thread = {.tid = tracee->tid, .lowest_used = tracee->registers.rsp};
    struct user_fpregs_struct vectors = {0};

    _Static_assert(sizeof tracee->registers + sizeof vectors.xmm_space <= sizeof thread.registers, "they all fit");
    if (tracee->state != TRACEE_STOPPED)
        return thread;
    thread.self = tracee->registers.fs_base;
    thread.lowest_used -= RED_ZONE;
    ptrace(PTRACE_GETFPREGS, tracee->tid, NULL, &vectors);
    memcpy(mempcpy(thread.registers, &tracee->registers, sizeof tracee->registers), vectors.xmm_space,
           sizeof vectors.xmm_space);
    return thread;
}

static bool await_daemon(short events)
{
    struct pollfd daemon = {.fd = DAEMON, .events = events};

    for (uint64_t deadline_ns = deadline_in_ms(HOLDER_SILENCE_MS); !deadline_has_passed(deadline_ns);) {
        watchdog_feed();
        if (poll(&daemon, 1, HOLDER_BEAT_MS) > 0)
            return true;
    }
    return false;
}

static bool send_to_daemon(const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (!await_daemon(POLLOUT))
            return false;
        ssize_t sent = send(DAEMON, (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

static void hold_until_done(void)
{
    char message = HOLDER_ALIVE;

    while (message == HOLDER_ALIVE)
        if (!await_daemon(POLLIN) || read(DAEMON, &message, 1) != 1)
            return;
    send_to_daemon(&message, 1);
}

int holder_main(const char *pid)
{
    static struct holder_report report;
    struct world world = {.pid = (int32_t)strtol(pid, NULL, 10)};
    VECTOR(struct held_thread) threads = {0};
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, HOLDER_NAME);
    if (!watchdog_create(&report.error)) {
        send(DAEMON, &report, sizeof report, MSG_NOSIGNAL);
        return EXIT_FAILURE;
    }
    report.is_held = world_stop(&world, &report.error);
    VECTOR_EACH (tracee, &world.threads)
        if (report.is_held && tracee->state != TRACEE_GONE)
            *VECTOR_ADD(&threads) = describe(tracee);
    report.thread_count = threads.count;
    if (send_to_daemon(&report, sizeof report) && report.is_held &&
        send_to_daemon(threads.items, threads.count * sizeof *threads.items))
        hold_until_done();
    world_deinit(&world);
    tracee_await_stragglers();
    VECTOR_FREE(&threads);
    return EXIT_SUCCESS;
}
