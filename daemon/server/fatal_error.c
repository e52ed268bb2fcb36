#include "daemon/server/fatal_error.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "daemon/server/control.h"
#include "store/write/failure_reason.h"

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

static struct failure_reason stored_reason;
static int front_socket;
static pid_t daemon_pid;

/* Takes no memory. Only the first thread to fail reports, since later failures may follow from the first; the others
 * wait for the process to end. A child that was forked from the daemon reports nothing. */
static void announce(const char *reason)
{
    static const char opening[] = "memtrackd: ";
    static const char ending[] = "; the recording is incomplete, and no program was affected";
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    static struct error error;

    if (getpid() != daemon_pid)
        return;
    while (atomic_flag_test_and_set(&is_taken))
        pause();
    failure_reason_put(&stored_reason, reason);
    memcpy(mempcpy(error.message, reason, strlen(reason)), ending, sizeof ending);
    struct iovec line[] = {{(void *)opening, strlen(opening)}, {error.message, strlen(error.message)}, {"\n", 1}};
    if (front_socket >= 0)
        control_send(front_socket, CONTROL_FAILED, 0, &error);
    else
        (void)!writev(STDERR_FILENO, line, ARRAY_LENGTH(line));
}

static void on_exhaustion(void)
{
    announce("the daemon ran out of memory (free some, raise its limit, or use --sample)");
    _exit(EXIT_OWN_FAILURE);
}

static void on_crash(int number)
{
    announce("the daemon crashed");
    signal(number, SIG_DFL);
    raise(number);
}

void fatal_error_prepare(const char *path, int control, struct writer *writer)
{
    struct sigaction action = {.sa_handler = on_crash};

    failure_reason_init(&stored_reason, path);
    if (*stored_reason.earlier) {
        writer_warn(writer, 0, true, "an earlier memtrackd could not finish this recording: %s", stored_reason.earlier);
        failure_reason_put(&stored_reason, "");
    }
    front_socket = control;
    daemon_pid = getpid();
    memory_on_exhaustion = on_exhaustion;
    sigfillset(&action.sa_mask);
    for (size_t index = 0; index < ARRAY_LENGTH(crash_signals); index++)
        sigaction(crash_signals[index], &action, NULL);
}

void fatal_error_note(const struct error *error)
{
    failure_reason_put(&stored_reason, error->message);
}
