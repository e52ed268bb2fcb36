/* The caller and the holder talk over a stream that is the holder's standard input. The caller sends the limit. The
 * holder stops the threads, and sends a holder_report followed by that many held_threads. The caller then sends
 * HOLDER_ALIVE as a heartbeat, and HOLDER_DONE at the end. The holder releases the threads then, or at the limit, or as
 * soon as the caller hangs up or falls silent. Its holder_summary says whether it held them all along. */
#include "inject/hold.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "inject/access.h"
#include "inject/stopped_threads.h"
#include "inject/watchdog.h"

enum { HOLDER_BEAT_MS = 200, HOLDER_SILENCE_MS = 3000, LOCK_TIMEOUT_MS = 1000, CALLER_SOCKET = STDIN_FILENO };
enum holder_message { HOLDER_ALIVE = 'a', HOLDER_DONE = 'd' };

/* How much of a limit may have passed when the threads have stopped, when the work ends, and when the holder stops
 * waiting for it. The rest is for the release, and for the delays of a busy machine. */
enum { STOPPED_BY_PERCENT = 50, WORKED_BY_PERCENT = 70, RELEASED_AT_PERCENT = 85 };

struct holder_summary {
    bool was_held_throughout;
    int64_t held_ns;
};

struct holder_report {
    bool is_held;
    int64_t deadline_ns;
    size_t thread_count;
    struct error error; /* why the process is not held */
};

/* A fork would make a copy of each page that the caller writes to during the scan, so the holder starts afresh.
 * In a session of its own, it gets no signal that is meant for the caller's group. Returns an error number. */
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
                     "its threads were let go before the scan had ended, because %s was stopped for %d s or "
                     "%s was killed; scan again",
                     program_invocation_short_name, HOLDER_SILENCE_MS / MS_PER_SECOND, HOLDER_NAME);
}

static bool report_shortage(const char *action, int error_number, struct error *error)
{
    return error_set(error, "%s cannot %s: %s; raise its limits", program_invocation_short_name, action,
                     strerror(error_number));
}

static bool receive_summary(int socket, struct hold_timing *timing)
{
    struct holder_summary summary;

    if (!receive(socket, &summary, sizeof summary))
        return false;
    timing->held_ns = summary.held_ns;
    return summary.was_held_throughout;
}

static bool work_while_held(int socket, struct hold_timing *timing, hold_work *work, void *context, struct error *error)
{
    struct holder_report report;
    pthread_t heartbeat;

    send(socket, &timing->limit_ms, sizeof timing->limit_ms, MSG_NOSIGNAL);
    if (!receive(socket, &report, sizeof report))
        return report_early_release(error);
    if (!report.is_held) {
        receive_summary(socket, timing);
        return error_set(error, "%s", report.error.message);
    }
    AUTO_FREE struct held_thread *threads = memory_allocate(report.thread_count, sizeof *threads);
    if (!receive(socket, threads, report.thread_count * sizeof *threads))
        return report_early_release(error);
    int failure = pthread_create(&heartbeat, NULL, send_heartbeats, &socket);
    if (failure)
        return report_shortage("start a thread", failure, error);
    timing->deadline_ns = report.deadline_ns;
    work(threads, report.thread_count, context);
    tell(socket, HOLDER_DONE);
    shutdown(socket, SHUT_WR);
    pthread_join(heartbeat, NULL);
    return receive_summary(socket, timing) || report_early_release(error);
}

bool hold_process_timed(int32_t pid, struct hold_timing *timing, hold_work *work, void *context, struct error *error)
{
    AUTO_CLOSE int lock = access_lock(pid, LOCK_TIMEOUT_MS);
    int pair[2];
    pid_t holder = 0;

    timing->held_ns = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return report_shortage("make a socket", errno, error);
    int failure = start_holder(pid, pair[1], &holder);
    close(pair[1]);
    if (failure) {
        close(pair[0]);
        return report_shortage("start a process", failure, error);
    }
    bool was_held = work_while_held(pair[0], timing, work, context, error);
    close(pair[0]);
    TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return was_held;
}

bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error)
{
    return hold_process_timed(pid, &(struct hold_timing){0}, work, context, error);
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

/* Fails at `release_ns`, or if the caller is silent for too long. */
static bool await_caller(short events, int64_t release_ns)
{
    struct pollfd caller = {.fd = CALLER_SOCKET, .events = events};
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    int64_t end_ms = MIN(now_ms + HOLDER_SILENCE_MS, release_ns / NS_PER_MS);

    for (; now_ms < end_ms; now_ms = clock_ms(CLOCK_MONOTONIC)) {
        watchdog_feed();
        if (poll(&caller, 1, (int)MIN(end_ms - now_ms, HOLDER_BEAT_MS)) > 0)
            return true;
    }
    return false;
}

static bool send_to_caller(const void *bytes, size_t size, int64_t release_ns)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(CALLER_SOCKET, (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN || !await_caller(POLLOUT, release_ns))
            return false;
    }
    return true;
}

static bool hold_until_done(int64_t release_ns)
{
    char message = HOLDER_ALIVE;

    while (message == HOLDER_ALIVE)
        if (!await_caller(POLLIN, release_ns) || read(CALLER_SOCKET, &message, 1) != 1)
            return false;
    return true;
}

static int64_t share_of_limit(int64_t start_ns, int32_t limit_ms, int percent)
{
    return limit_ms ? start_ns + (int64_t)limit_ms * NS_PER_MS * percent / PERCENT : INT64_MAX;
}

/* Fails if only a part could be sent, after which the caller would take a summary for more threads. */
static bool send_report(const struct stopped_threads *stopped, struct holder_report *report, int64_t release_ns)
{
    AUTO_FREE_VECTOR VECTOR(struct held_thread) threads = {0};

    VECTOR_EACH (tracee, &stopped->tracees) {
        if (report->is_held && clock_ns(CLOCK_MONOTONIC) > report->deadline_ns)
            report->is_held = error_set(&report->error, "it has too many threads to be held so briefly");
        if (report->is_held && tracee->state != TRACEE_GONE)
            *VECTOR_ADD(&threads) = describe_thread(tracee);
    }
    report->thread_count = report->is_held ? threads.count : 0;
    return send_to_caller(report, sizeof *report, release_ns) &&
           send_to_caller(threads.items, report->thread_count * sizeof *threads.items, release_ns);
}

/* Our exit releases all threads in one step. If they are released one by one, the first take the processors from us
 * while the last still wait. But a thread that has yet to stop needs us to hide the interruption from it. */
static bool can_release_by_exit(const struct stopped_threads *stopped)
{
    VECTOR_EACH (tracee, &stopped->tracees)
        if (tracee->state == TRACEE_RUNNING)
            return false;
    return true;
}

static void hold(int32_t pid, int32_t limit_ms, struct holder_report *report)
{
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t release_ns = share_of_limit(start_ns, limit_ms, RELEASED_AT_PERCENT);
    static struct stopped_threads stopped;
    static struct holder_summary summary;

    stopped.pid = pid;
    if (limit_ms)
        stopped.deadline_ns = (uint64_t)share_of_limit(start_ns, limit_ms, STOPPED_BY_PERCENT);
    report->deadline_ns = share_of_limit(start_ns, limit_ms, WORKED_BY_PERCENT);
    report->is_held = stopped_threads_stop(&stopped, &report->error);
    bool has_reported = send_report(&stopped, report, release_ns);
    summary.was_held_throughout = has_reported && report->is_held && hold_until_done(release_ns);
    bool has_stopped_any = stopped.tracees.count;
    bool releases_by_exit = limit_ms && can_release_by_exit(&stopped);
    if (!releases_by_exit)
        stopped_threads_release(&stopped);
    summary.held_ns = has_stopped_any ? clock_ns(CLOCK_MONOTONIC) - start_ns : 0;
    if (has_reported)
        send(CALLER_SOCKET, &summary, sizeof summary, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (releases_by_exit)
        _exit(EXIT_SUCCESS);
    tracee_await_stragglers();
}

int holder_main(const char *pid)
{
    static struct holder_report report;
    int32_t limit_ms = 0;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, HOLDER_NAME);
    if (!receive(CALLER_SOCKET, &limit_ms, sizeof limit_ms))
        return EXIT_FAILURE;
    if (!watchdog_create(&report.error)) {
        send(CALLER_SOCKET, &report, sizeof report, MSG_NOSIGNAL);
        return EXIT_FAILURE;
    }
    /* Where we may, we go before the target's busy threads, so that the first to stop do not wait for our turn. */
    if (limit_ms)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    hold((int32_t)strtol(pid, NULL, DECIMAL), limit_ms, &report);
    return EXIT_SUCCESS;
}
