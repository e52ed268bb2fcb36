/* The daemon and the holder talk over a stream that is the holder's standard input. The holder stops the threads, and
 * sends a holder_report followed by that many held_threads. The daemon then sends HOLDER_ALIVE as a heartbeat, and
 * HOLDER_DONE at the end. The holder echoes HOLDER_DONE, which proves that it held the threads all along. It releases
 * them then, or as soon as the daemon hangs up or falls silent. */
#include "inject/hold.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/constants.h"
#include "inject/stopped_threads.h"
#include "inject/watchdog.h"

enum { HOLDER_BEAT_MS = 200, HOLDER_SILENCE_MS = 3000, DAEMON_SOCKET = STDIN_FILENO };
enum holder_message { HOLDER_ALIVE = 'a', HOLDER_DONE = 'd' };

struct holder_report {
    bool is_held;
    size_t thread_count;
    struct error error; /* why the process is not held */
};

/* A fork would make a copy of each page that the daemon writes to during the scan, so the holder starts afresh.
 * In a session of its own, it gets no signal that is meant for the daemon's group. Returns an error number. */
static int start_holder(int32_t pid, int socket, pid_t *holder)
{
    AUTO_FREE char *number = text_format("%d", pid);
    char *arguments[] = {(char *)HOLDER_NAME, number, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawn(holder, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool receive(int socket, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t added = TEMP_FAILURE_RETRY(read(socket, (char *)bytes + done, size - done));

        if (added <= 0)
            return false;
        done += (size_t)added;
    }
    return true;
}

static void tell(int socket, char message)
{
    send(socket, &message, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* This thread ends when the holder answers or hangs up. */
static void *send_heartbeats(void *argument)
{
    struct pollfd holder = {.fd = *(const int *)argument, .events = POLLIN};

    while (poll(&holder, 1, HOLDER_BEAT_MS) <= 0)
        tell(holder.fd, HOLDER_ALIVE);
    return NULL;
}

static bool report_early_release(struct error *error)
{
    return error_set(error,
                     "its threads were let go before the scan had ended, because memtrackd was stopped for %d s or "
                     "%s was killed; scan again",
                     HOLDER_SILENCE_MS / MS_PER_SECOND, HOLDER_NAME);
}

static bool work_while_held(int socket, hold_work *work, void *context, struct error *error)
{
    struct holder_report report;
    pthread_t heartbeat;
    char answer = 0;

    if (!receive(socket, &report, sizeof report))
        return report_early_release(error);
    if (!report.is_held)
        return error_set(error, "%s", report.error.message);
    AUTO_FREE struct held_thread *threads = memory_allocate(report.thread_count, sizeof *threads);
    if (!receive(socket, threads, report.thread_count * sizeof *threads))
        return report_early_release(error);
    int failure = pthread_create(&heartbeat, NULL, send_heartbeats, &socket);
    if (failure)
        return error_set(error, "memtrackd cannot start a thread: %s; raise its limits", strerror(failure));
    work(threads, report.thread_count, context);
    tell(socket, HOLDER_DONE);
    shutdown(socket, SHUT_WR);
    pthread_join(heartbeat, NULL);
    return receive(socket, &answer, 1) || report_early_release(error);
}

bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error)
{
    int pair[2];
    pid_t holder = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return error_set(error, "memtrackd cannot make a socket: %s; raise its limits", strerror(errno));
    int failure = start_holder(pid, pair[1], &holder);
    close(pair[1]);
    if (failure) {
        close(pair[0]);
        return error_set(error, "memtrackd cannot start a process: %s; raise its limits", strerror(failure));
    }
    bool was_held = work_while_held(pair[0], work, context, error);
    close(pair[0]);
    TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return was_held;
}

bool hold_is_supported(void)
{
    return true;
}

/* The rest of this file runs in the holder. */

static struct held_thread describe_thread(const struct tracee *tracee)
{
    struct held_thread thread = {.tid = tracee->tid, .lowest_used = registers_get(&tracee->registers, REGISTER_SP)};

    _Static_assert(ARRAY_LENGTH(thread.registers) >= MAX_REGISTER_WORDS, "the registers fit");
    if (tracee->state != TRACEE_STOPPED)
        return thread;
    thread.self = registers_get(&tracee->registers, REGISTER_THREAD_POINTER);
    thread.lowest_used -= cpu_traits.red_zone;
    registers_copy_for_scan(tracee->tid, &tracee->registers, thread.registers);
    return thread;
}

static bool await_daemon(short events)
{
    struct pollfd daemon = {.fd = DAEMON_SOCKET, .events = events};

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
        ssize_t sent = send(DAEMON_SOCKET, (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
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
        if (!await_daemon(POLLIN) || read(DAEMON_SOCKET, &message, 1) != 1)
            return;
    send_to_daemon(&message, 1);
}

int holder_main(const char *pid)
{
    static struct holder_report report;
    struct stopped_threads stopped = {.pid = (int32_t)strtol(pid, NULL, DECIMAL)};
    VECTOR(struct held_thread) threads = {0};
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, HOLDER_NAME);
    if (!watchdog_create(&report.error)) {
        send(DAEMON_SOCKET, &report, sizeof report, MSG_NOSIGNAL);
        return EXIT_FAILURE;
    }
    report.is_held = stopped_threads_stop(&stopped, &report.error);
    VECTOR_EACH (tracee, &stopped.tracees)
        if (report.is_held && tracee->state != TRACEE_GONE)
            *VECTOR_ADD(&threads) = describe_thread(tracee);
    report.thread_count = threads.count;
    if (send_to_daemon(&report, sizeof report) && report.is_held &&
        send_to_daemon(threads.items, threads.count * sizeof *threads.items))
        hold_until_done();
    stopped_threads_release(&stopped);
    tracee_await_stragglers();
    VECTOR_FREE(&threads);
    return EXIT_SUCCESS;
}
