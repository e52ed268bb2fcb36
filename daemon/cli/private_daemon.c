#include "daemon/cli/private_daemon.h"

#include <errno.h>
#include <sys/socket.h>

#include "daemon/cli/descriptors.h"
#include "process/output_path.h"

static _Noreturn void become_daemon(const struct private_daemon *daemon, struct server_setup *setup,
                                    const struct options *options)
{
    struct error error;

    setsid();
    descriptors_close_inherited((int[]){setup->listener, setup->control}, 2);
    server_prepare_process();
    setup->store = local_staging_create_writer(&setup->staging, setup->path, options->force, &error);
    if (!setup->store)
        output_path_explain(options->output, setup->path, setup->pid, &error);
    bool recorded = setup->store && server_run(setup, &error);
    private_socket_remove(&daemon->socket);
    control_send(setup->control, recorded ? CONTROL_DONE : CONTROL_FAILED, 0, recorded ? NULL : &error);
    _exit(recorded ? 0 : EXIT_OWN_FAILURE);
}

bool private_daemon_start(struct private_daemon *daemon, const struct options *options, struct server_setup setup,
                          const char *program, struct error *error)
{
    struct control_message message;
    int pair[2];

    daemon->path = output_path_make(options->output, program, setup.pid);
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;
    if (child < 0)
        return error_set(error, "cannot start the daemon: %s; raise the limits on processes and open files",
                         strerror(errno));
    if (child == 0) {
        setup.path = daemon->path;
        setup.max_size = options->max_size;
        setup.no_snapshots = options->no_snapshots;
        setup.has_only_streams = options->transport == WIRE_TRANSPORT_STREAM;
        setup.socket_path = daemon->socket.path;
        setup.listener = daemon->socket.descriptor;
        setup.control = pair[1];
        become_daemon(daemon, &setup, options);
    }
    daemon->control = pair[0];
    close(pair[1]);
    /* With only the daemon listening, a tracer can tell when it is gone. */
    close(daemon->socket.descriptor);
    if (!control_receive(daemon->control, &message))
        return error_set(error, "the daemon was killed while it was starting; try again");
    if (message.kind != CONTROL_READY)
        *error = message.error;
    return message.kind == CONTROL_READY;
}

void private_daemon_cancel(const struct private_daemon *daemon)
{
    struct control_message message;

    control_send(daemon->control, CONTROL_CANCEL, 0, NULL);
    while (control_receive(daemon->control, &message) && message.kind != CONTROL_DONE)
        ;
}
