#include "daemon/cli/run.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/say.h"
#include "daemon/cli/backend.h"
#include "daemon/cli/exit_summary.h"
#include "daemon/cli/relay.h"
#include "daemon/server/control.h"
#include "process/installation.h"
#include "process/program.h"
#include "process/request.h"

struct run {
    const struct options *options;
    struct backend backend; /* with --socket, at most its folder is used */
    struct command command;
    struct relay relay;
    char *tracer;
    struct wire_reply welcome; /* from the daemon at --socket */
};

/* LD_PRELOAD is split at spaces and colons, and has no way to quote them. */
static bool find_tracer(struct run *run, struct error *error)
{
    if (!(run->tracer = installation_find_tracer(error)))
        return false;
    bool needs_link = strpbrk(run->tracer, " :");
    if ((needs_link || !run->options->socket) && !private_socket_create(&run->backend.socket, error))
        return false;
    if (!needs_link)
        return true;
    AUTO_FREE char *target = run->tracer;
    run->tracer = text_format("%s/" WIRE_TRACER_NAME, run->backend.socket.folder);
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
    relay_block_signals(&signals);
    if ((failure = command_prepare(command, options, run->tracer,
                                   options->socket ? options->socket : run->backend.socket.path, &signals, error)))
        return failure;
    relay_start(&run->relay);
    struct server_setup setup = {.role = SERVER_FOR_RUN, .pid = command->pid, .command_path = command->path};
    if (!options->socket && !backend_start(&run->backend, options, setup, basename(command->path), error))
        return EXIT_OWN_FAILURE;
    if ((failure = command_release(command, error)) && !options->socket)
        backend_cancel(&run->backend);
    return failure;
}

/* Returns whether the socket is still in use. */
static bool take_leave(struct run *run, int status)
{
    const struct options *options = run->options;
    const char *obstacle = options->socket ? program_obstacle(run->command.path) : NULL;
    bool is_silent = listener_stays_silent(options->socket ? options->socket : run->backend.socket.path);

    if (obstacle)
        say("warning: %s was not traced: %s", run->command.path, obstacle);
    else if (options->socket && is_silent)
        say("the recording may be incomplete: memtrackd does not answer; see whether it is stopped");
    /* A daemon that is not ours learns how the command ended from its zombie. */
    else if (options->socket)
        exit_summary_to_shared(options->socket, run->command.pid, run->welcome.ms - 1, options->quiet);
    waitpid(run->command.pid, NULL, 0);
    if (options->socket)
        return false;
    control_send(run->backend.control, CONTROL_COMMAND_ENDED, status, NULL);
    if (is_silent && exit_summary_to_silent(run->backend.control, run->backend.path))
        return true;
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    return exit_summary_to_own(run->backend.control, run->backend.path, was_killed, options->quiet) == CONTROL_STAYING;
}

int run_command(const struct options *options)
{
    static struct run run;
    struct error error;

    run.options = options;
    int failure = start(&run, &error);
    int status = failure ? 0 : relay_until_exit(&run.relay, run.command.pid);
    if (failure || !take_leave(&run, status))
        private_socket_remove(&run.backend.socket);
    if (failure) {
        say("%s", error.message);
        return failure;
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
