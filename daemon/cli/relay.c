#include "daemon/cli/relay.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "daemon/cli/descriptors.h"

enum { ANSWER_TIMEOUT_S = 1 };

void relay_block_signals(struct inherited_signals *inherited)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited->mask);
    /* Ignoring SIGCHLD would discard the command's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

static sigset_t only(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static _Noreturn void bear_witness(int questions)
{
    int number = 0;

    /* Under memtrackd's name, `pkill memtrackd` would look like a signal for the group. */
    prctl(PR_SET_NAME, "signal-witness");
    descriptors_let_go(&questions, 1);
    while (recv(questions, &number, sizeof number, 0) == sizeof number) {
        sigset_t asked = only(number);
        bool received = sigtimedwait(&asked, NULL, &(struct timespec){0}) == number;

        send(questions, &received, sizeof received, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* It joins the group after memtrackd, and the kernel signals the newest members first: so it has any signal for the
 * group before memtrackd can ask. */
void relay_start(struct relay *relay)
{
    int pair[2];

    *relay = (struct relay){.witness = -1, .questions = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    if ((relay->witness = fork()) == 0)
        bear_witness(pair[1]);
    close(pair[1]);
    relay->questions = pair[0];
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = ANSWER_TIMEOUT_S}, sizeof(struct timeval));
}

static bool was_for_group(struct relay *relay, const siginfo_t *signal)
{
    bool received = false;
    ssize_t size = send(relay->questions, &signal->si_signo, sizeof signal->si_signo, MSG_NOSIGNAL);

    while (size > 0 && (size = recv(relay->questions, &received, sizeof received, 0)) < 0 && errno == EINTR)
        size = 1;
    if (size > 0)
        return received;
    cleanup_close(&relay->questions);
    relay->questions = -1;
    return signal->si_code == SI_KERNEL;
}

static bool is_job_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* The shell learns that the job has stopped from memtrackd, its child. */
static void stop_with(int number)
{
    sigset_t set = only(number);

    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void pass_on(struct relay *relay, pid_t command, const siginfo_t *signal)
{
    bool arrived = was_for_group(relay, signal) && getpgid(command) == getpgrp();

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

int relay_until_exit(struct relay *relay, pid_t command)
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
            /* Only when the job was told to stop: whoever stops the command alone will continue it alone. */
            stop_requested = false;
            stop_with(is_job_stop(stopped_by) ? stopped_by : SIGSTOP);
        } else if (sigwaitinfo(&all, &signal) > 0 && signal.si_signo != SIGCHLD) {
            stop_requested = is_job_stop(signal.si_signo) || (stop_requested && signal.si_signo != SIGCONT);
            pass_on(relay, command, &signal);
        }
    }
    cleanup_close(&relay->questions);
    if (relay->witness > 0 && kill(relay->witness, SIGKILL) == 0)
        waitpid(relay->witness, NULL, 0);
    return status;
}
