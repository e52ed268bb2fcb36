#include "daemon/run/run.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/terminal.h"
#include "daemon/control.h"
#include "daemon/run/detach.h"
#include "daemon/run/farewell.h"
#include "daemon/run/relay.h"
#include "daemon/server.h"
#include "process/installation.h"

struct run {
    const struct options *options;
    struct private_socket socket;
    struct command command;
    char *path;
    int control;
};

static _Noreturn void become_daemon(const struct run *run)
{
    struct server_setup setup = {
        .path = run->path,
        .listener = run->socket.descriptor,
        .control = run->control,
        .command_pid = run->command.pid,
        .command_path = run->command.path,
    };
    struct error error;
    sigset_t none;

    setsid();
    detach_descriptors((int[]){setup.listener, setup.control}, 2);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    bool recorded =
        (setup.writer = writer_create(run->path, run->options->force, &error)) && server_run(&setup, &error);
    private_socket_remove(&run->socket);
    control_send(run->control, recorded ? CONTROL_DONE : CONTROL_FAILED, 0, recorded ? NULL : &error);
    _exit(recorded ? 0 : EXIT_OWN_FAILURE);
}

static int start_daemon(struct run *run, struct error *error)
{
    struct control_message message;
    pid_t daemon = -1;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0 || (daemon = fork()) < 0) {
        error_set(error, "cannot start the daemon: %s; raise the limits on processes and open files", strerror(errno));
        return EXIT_OWN_FAILURE;
    }
    run->control = pair[daemon == 0];
    if (daemon == 0)
        become_daemon(run);
    close(pair[1]);
    /* With only the daemon listening, a tracer can tell when it is gone. */
    close(run->socket.descriptor);
    if (!control_receive(run->control, &message))
        error_set(error, "the daemon was killed while it was starting; try again");
    else if (message.kind == CONTROL_READY)
        return 0;
    else
        *error = message.error;
    return EXIT_OWN_FAILURE;
}

static void cancel_daemon(int control)
{
    struct control_message message;

    control_send(control, CONTROL_CANCEL, 0, NULL);
    while (control_receive(control, &message) && message.kind != CONTROL_DONE)
        ;
}

/* Returns 0 once the command is running, or the status to exit with. */
static int start(struct run *run, const char *tracer, struct relay *relay, struct error *error)
{
    const struct options *options = run->options;
    struct inherited_signals signals;

    relay_block_signals(&signals);
    int failure = command_prepare(&run->command, options, tracer, &run->socket, &signals, error);
    if (failure)
        return failure;
    relay_start(relay);
    run->path = options->output ? text_copy(options->output)
                                : text_format("memtrack.%s.%d.db", basename(run->command.path), run->command.pid);
    if ((failure = start_daemon(run, error)))
        return failure;
    if ((failure = command_release(&run->command, error)))
        cancel_daemon(run->control);
    return failure;
}

static int see_through(struct run *run, struct relay *relay)
{
    int status = relay_until_exit(relay, run->command.pid);

    control_send(run->control, CONTROL_COMMAND_ENDED, status, NULL);
    if (!farewell(run->control, run->path, run->options->quiet))
        private_socket_remove(&run->socket);
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int report_failure(int status, const struct error *error)
{
    terminal_print_line(stderr, "memtrackd: %s", error->message);
    return status;
}

int run_command(const struct options *options)
{
    static struct run run;
    struct relay relay;
    struct error error;

    run.options = options;
    int failure = command_find(&run.command, options->command[0], &error);
    if (failure)
        return report_failure(failure, &error);
    AUTO_FREE char *tracer = installation_find_tracer(&error);
    if (!tracer || !private_socket_create(&run.socket, &error))
        return report_failure(EXIT_OWN_FAILURE, &error);
    if (!(failure = start(&run, tracer, &relay, &error)))
        return see_through(&run, &relay);
    private_socket_remove(&run.socket);
    return report_failure(failure, &error);
}
