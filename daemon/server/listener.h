/* The daemon's Unix socket. */
#pragma once

#include "base/error.h"

bool listener_check_path(const char *path, struct error *error);
/* Returns -1 on failure. */
int listener_open(const char *path, struct error *error);
/* Removes the flag that a process leaves on the socket's file when it finds the daemon silent, and returns whether
 * there was one. */
bool listener_clear_silence(const char *path);
/* For use outside the daemon: whether that flag stays for longer than a running daemon would leave it. */
bool listener_stays_silent(const char *path);

/* A folder that only our user can enter, holding the socket of one `run` or `attach`. */
struct private_socket {
    char *folder;
    char *path;
    int descriptor;
};

bool private_socket_create(struct private_socket *socket, struct error *error);
/* Removes the folder with all that is in it, if it was made. */
void private_socket_remove(const struct private_socket *socket);
