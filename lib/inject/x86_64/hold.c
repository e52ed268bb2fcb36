#include "inject/hold.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/constants.h"
#include "base/memory.h"
#include "inject/x86_64/holder.h"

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

static bool tell(int socket, char message)
{
    return send(socket, &message, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

/* Ends when the holder answers or hangs up. */
static void *beat(void *argument)
{
    struct pollfd holder = {.fd = *(const int *)argument, .events = POLLIN};

    while (poll(&holder, 1, HOLDER_BEAT_MS) <= 0)
        tell(holder.fd, HOLDER_ALIVE);
    return NULL;
}

static bool report_loss(struct error *error)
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
        return report_loss(error);
    if (!report.is_held)
        return error_set(error, "%s", report.error.message);
    AUTO_FREE struct held_thread *threads = memory_allocate(report.thread_count, sizeof *threads);
    if (!receive(socket, threads, report.thread_count * sizeof *threads))
        return report_loss(error);
    int failure = pthread_create(&heartbeat, NULL, beat, &socket);
    if (failure)
        return error_set(error, "memtrackd cannot start a thread: %s; raise its limits", strerror(failure));
    work(threads, report.thread_count, context);
    tell(socket, HOLDER_DONE);
    shutdown(socket, SHUT_WR);
    pthread_join(heartbeat, NULL);
    return receive(socket, &answer, 1) || report_loss(error);
}

bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error)
{
    int pair[2];
    pid_t holder = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return error_set(error, "memtrackd cannot make a socket: %s; raise its limits", strerror(errno));
    int failure = start_holder(pid, pair[1], &holder);
    close(pair[1]);
    bool was_held = failure
                        ? error_set(error, "memtrackd cannot start a process: %s; raise its limits", strerror(failure))
                        : work_while_held(pair[0], work, context, error);
    close(pair[0]);
    if (!failure)
        TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return was_held;
}

bool hold_is_supported(void)
{
    return true;
}
