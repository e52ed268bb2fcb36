/* The daemon behind one `run` or `attach`. It is in a session of its own, so Ctrl-C and Ctrl-Z do not stop it. */
#pragma once

#include "daemon/cli/options.h"
#include "daemon/server/listener.h"
#include "daemon/server/server.h"

struct backend {
    struct private_socket socket;
    char *path; /* of the recording */
    int control;
};

/* The socket must have been made. `setup` needs only its role and what it says of the process; `program` goes into the
 * default name of the file. */
bool backend_start(struct backend *backend, const struct options *options, struct server_setup setup,
                   const char *program, struct error *error);
/* Waits until it has removed its file and ended. */
void backend_cancel(const struct backend *backend);
