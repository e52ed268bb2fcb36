/* `memtrackd run`. The process that the user started stays in the command's process group, and stands in for it towards
 * the shell. The daemon is another process, which can go on recording children that outlive the command. */
#include "daemon/cli/handlers.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/say.h"
#include "daemon/cli/exit_summary.h"
#include "daemon/cli/private_daemon.h"
#include "daemon/cli/signal_forwarding.h"
#include "process/installation.h"
#include "process/program.h"
#include "process/request.h"

struct run {
    const struct options *options;
    struct private_daemon daemon; /* with --socket, only its folder may be used, for a link to the tracer */
    struct command command;
    struct group_signal_probe probe;
    char *tracer;
    const char *socket;        /* of whichever daemon records the command */
    struct wire_reply welcome; /* from the daemon at --socket */
};

/* LD_PRELOAD is split at spaces and colons, with no way to quote them, so such a path is replaced by a link. */
static bool find_tracer(struct run *run, struct error *error)
{
    run->tracer = installation_find_tracer(error);
    if (!run->tracer)
        return false;
    bool needs_link = strpbrk(run->tracer, " :");
    if ((needs_link || !run->options->socket) && !private_socket_create(&run->daemon.socket, error))
        return false;
    if (!needs_link)
        return true;
    AUTO_FREE char *target = run->tracer;
    run->tracer = text_format("%s/" WIRE_TRACER_NAME, run->daemon.socket.folder);
    return symlink(target, run->tracer) == 0 ||
           error_set(error, "cannot make %s: %s; set TMPDIR to another folder", run->tracer, strerror(errno));
}

/* Returns 0 once the command is running, or the status to exit with. */
static int start(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct command *command = &run->command;
    struct inherited_signals signals;
    int failure = command_find(command, options->command[0], error);

    if (failure)
        return failure;
    if (!find_tracer(run, error) ||
        (options->socket && !request_make(options->socket, WIRE_REQUEST_GREETING, NULL, &run->welcome, error)))
        return EXIT_OWN_FAILURE;
    signals_block_all(&signals);
    run->socket = options->socket ? options->socket : run->daemon.socket.path;
    failure = command_prepare(command, options, run->tracer, run->socket, &signals, error);
    if (failure)
        return failure;
    group_signal_probe_start(&run->probe);
    struct server_setup setup = {.role = SERVER_FOR_RUN, .pid = command->pid, .command_path = command->path};
    if (!options->socket && !private_daemon_start(&run->daemon, options, setup, basename(command->path), error))
        return EXIT_OWN_FAILURE;
    failure = command_release(command, error);
    if (failure && !options->socket)
        private_daemon_cancel(&run->daemon);
    return failure;
}

/* Prints the summary, and returns whether the private daemon goes on and so still needs its socket. */
static bool finish(struct run *run, int status)
{
    const struct options *options = run->options;
    const char *obstacle = options->socket ? program_obstacle(run->command.path) : NULL;
    bool is_silent = listener_stays_silent(run->socket);

    if (obstacle)
        say("warning: %s was not traced: %s", run->command.path, obstacle);
    else if (options->socket && is_silent)
        say("the recording may be incomplete: memtrackd does not answer; see whether it is stopped");
    /* A shared daemon learns how the command ended from its zombie, so this comes before waitpid. */
    else if (options->socket)
        exit_summary_for_shared(options->socket, run->command.pid, run->welcome.ms - 1, options->quiet);
    waitpid(run->command.pid, NULL, 0);
    if (options->socket)
        return false;
    control_send(run->daemon.control, CONTROL_COMMAND_ENDED, status, NULL);
    if (is_silent && exit_summary_for_silent(run->daemon.control, run->daemon.path))
        return true;
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    return exit_summary_for_private(run->daemon.control, run->daemon.path, was_killed, options->quiet) ==
           CONTROL_STAYING;
}

int run_command(const struct options *options)
{
    static struct run run;
    struct error error;

    run.options = options;
    int failure = start(&run, &error);
    int status = failure ? 0 : signals_forward_until_exit(&run.probe, run.command.pid);
    if (failure || !finish(&run, status))
        private_socket_remove(&run.daemon.socket);
    if (failure) {
        say("%s", error.message);
        return failure;
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
