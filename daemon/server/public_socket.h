/* The socket of `serve`, at a path that programs know. */
#pragma once

#include "base/error.h"

struct public_socket {
    char *path;
    int descriptor;
    int file; /* kept open, so that no later socket at the path gets the same inode */
};

/* `path` is absolute, or NULL for the default. A socket that nobody listens on is replaced; nothing else is. */
bool public_socket_create(struct public_socket *socket, const char *path, bool for_all_users, struct error *error);
/* Removes the socket's file, unless another has taken its place. */
void public_socket_remove(struct public_socket *socket);
