#include "daemon/cli/signal_forwarding.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "daemon/cli/descriptors.h"

enum { REPLY_TIMEOUT_S = 1 };

void signals_block_all(struct inherited_signals *inherited)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited->mask);
    /* Ignoring SIGCHLD would discard the command's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

static sigset_t set_of(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static _Noreturn void become_probe(int socket)
{
    int number = 0;

    /* Under memtrackd's name, `pkill memtrackd` would look like a signal for the group. */
    prctl(PR_SET_NAME, "signal-witness");
    descriptors_close_inherited(&socket, 1);
    while (recv(socket, &number, sizeof number, 0) == sizeof number) {
        sigset_t asked = set_of(number);
        bool received = sigtimedwait(&asked, NULL, &(struct timespec){0}) == number;

        send(socket, &received, sizeof received, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* The probe joins the group after memtrackd, and the kernel signals the newest members first. So the probe has any
 * signal for the group before memtrackd can ask about it. */
void group_signal_probe_start(struct group_signal_probe *probe)
{
    int pair[2];

    *probe = (struct group_signal_probe){.pid = -1, .socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    probe->pid = fork();
    if (probe->pid == 0)
        become_probe(pair[1]);
    close(pair[1]);
    probe->socket = pair[0];
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = REPLY_TIMEOUT_S}, sizeof(struct timeval));
}

static bool was_for_group(struct group_signal_probe *probe, const siginfo_t *signal)
{
    bool received = false;
    ssize_t size = send(probe->socket, &signal->si_signo, sizeof signal->si_signo, MSG_NOSIGNAL);

    if (size > 0)
        size = TEMP_FAILURE_RETRY(recv(probe->socket, &received, sizeof received, 0));
    if (size > 0)
        return received;
    cleanup_close(&probe->socket);
    probe->socket = -1;
    return signal->si_code == SI_KERNEL;
}

static bool is_job_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Stops memtrackd itself, since the shell learns that the job has stopped only from its own child. */
static void stop_with(int number)
{
    sigset_t set = set_of(number);

    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void forward(struct group_signal_probe *probe, pid_t command, const siginfo_t *signal)
{
    bool arrived = was_for_group(probe, signal) && getpgid(command) == getpgrp();

    if (arrived || (signal->si_code <= 0 && signal->si_pid == command))
        return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(command, signal->si_signo, signal->si_value);
    else
        kill(command, signal->si_signo);
}

static bool has_ended(pid_t command, int *status)
{
    siginfo_t ending = {0};

    if (waitid(P_PID, (id_t)command, &ending, WEXITED | WNOHANG | WNOWAIT) != 0)
        return true;
    *status = ending.si_code == CLD_EXITED ? W_EXITCODE(ending.si_status, 0) : W_EXITCODE(0, ending.si_status);
    return ending.si_pid;
}

int signals_forward_until_exit(struct group_signal_probe *probe, pid_t command)
{
    bool stop_requested = false;
    int stopped_by = 0;
    int status = 0;
    sigset_t all;

    sigfillset(&all);
    while (!has_ended(command, &status)) {
        siginfo_t change = {0};
        siginfo_t signal;

        waitid(P_PID, (id_t)command, &change, WSTOPPED | WCONTINUED | WNOHANG);
        if (change.si_pid) {
            stopped_by = change.si_code == CLD_CONTINUED ? 0 : change.si_status;
        } else if (stopped_by && stop_requested) {
            /* We stop only if the job was told to. Whoever stops the command alone will also continue it alone. */
            stop_requested = false;
            stop_with(is_job_stop(stopped_by) ? stopped_by : SIGSTOP);
        } else if (sigwaitinfo(&all, &signal) > 0 && signal.si_signo != SIGCHLD) {
            stop_requested = is_job_stop(signal.si_signo) || (stop_requested && signal.si_signo != SIGCONT);
            forward(probe, command, &signal);
        }
    }
    cleanup_close(&probe->socket);
    if (probe->pid > 0 && kill(probe->pid, SIGKILL) == 0)
        waitpid(probe->pid, NULL, 0);
    return status;
}
