/* The socket of `serve`, at a path that programs know. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct public_socket {
    char *path;
    int descriptor;
    struct stat status;
};

/* `path` is absolute, or NULL for the default. A socket that nobody listens on is replaced; nothing else is. */
bool public_socket_create(struct public_socket *socket, const char *path, bool for_all_users, struct error *error);
/* Unless another has taken its place. */
void public_socket_remove(struct public_socket *socket);
