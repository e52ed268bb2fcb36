/* The daemon that one `run` or `attach` forks for itself. It has its own session, out of Ctrl-C's and Ctrl-Z's reach.
 */
#pragma once

#include "daemon/cli/options.h"
#include "daemon/server/listener.h"
#include "daemon/server/server.h"

struct private_daemon {
    struct private_socket socket;
    char *path;  /* of the recording */
    int control; /* our end of the control socket */
};

/* Call private_socket_create on `daemon->socket` first. `setup` needs only its role and its fields about the process.
 * `program` goes into the default name of the file. */
bool private_daemon_start(struct private_daemon *daemon, const struct options *options, struct server_setup setup,
                          const char *program, struct error *error);
/* Tells the daemon to remove its file, and waits until it has. */
void private_daemon_cancel(const struct private_daemon *daemon);
