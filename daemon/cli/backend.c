#include "daemon/cli/backend.h"

#include <errno.h>
#include <sys/socket.h>

#include "daemon/cli/descriptors.h"
#include "daemon/cli/output_path.h"
#include "daemon/server/control.h"

static _Noreturn void become_daemon(const struct backend *backend, struct server_setup *setup,
                                    const struct options *options)
{
    struct error error;

    setsid();
    descriptors_let_go((int[]){setup->listener, setup->control}, 2);
    server_prepare_process();
    if (!(setup->store = local_staging_create_writer(&setup->staging, setup->path, options->force, &error)))
        output_path_explain(options->output, setup->path, setup->pid, &error);
    bool recorded = setup->store && server_run(setup, &error);
    private_socket_remove(&backend->socket);
    control_send(setup->control, recorded ? CONTROL_DONE : CONTROL_FAILED, 0, recorded ? NULL : &error);
    _exit(recorded ? 0 : EXIT_OWN_FAILURE);
}

bool backend_start(struct backend *backend, const struct options *options, struct server_setup setup,
                   const char *program, struct error *error)
{
    struct control_message message;
    pid_t daemon = -1;
    int pair[2];

    backend->path = output_path_make(options->output, program, setup.pid);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0 || (daemon = fork()) < 0)
        return error_set(error, "cannot start the daemon: %s; raise the limits on processes and open files",
                         strerror(errno));
    if (daemon == 0) {
        setup.path = backend->path;
        setup.max_size = options->max_size;
        setup.has_only_streams = options->transport == WIRE_TRANSPORT_STREAM;
        setup.socket_path = backend->socket.path;
        setup.listener = backend->socket.descriptor;
        setup.control = pair[1];
        become_daemon(backend, &setup, options);
    }
    backend->control = pair[0];
    close(pair[1]);
    /* With only the daemon listening, a tracer can tell when it is gone. */
    close(backend->socket.descriptor);
    if (!control_receive(backend->control, &message))
        return error_set(error, "the daemon was killed while it was starting; try again");
    if (message.kind != CONTROL_READY)
        *error = message.error;
    return message.kind == CONTROL_READY;
}

void backend_cancel(const struct backend *backend)
{
    struct control_message message;

    control_send(backend->control, CONTROL_CANCEL, 0, NULL);
    while (control_receive(backend->control, &message) && message.kind != CONTROL_DONE)
        ;
}
