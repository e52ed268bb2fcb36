/* A socket that stays open in the program's table. The program may close it and reuse its number, so it is checked
 * before each use. */
#pragma once

#include "tracer/system/system.h"

struct kept_socket {
    int descriptor; /* or -1 */
    dev_t device;
    ino_t inode;
};

/* Moves the socket to a high number, out of the way of programs that count on getting the lowest. */
void kept_socket_adopt(struct kept_socket *kept, int socket);
/* Keeps the socket at its present number, which may be -1. */
void kept_socket_remember(struct kept_socket *kept, int socket);
bool kept_socket_is_ours(const struct kept_socket *kept);
/* Returns false if a sandbox forbids the check, so that kept_socket_is_ours would always fail. */
bool kept_socket_can_be_checked(const struct kept_socket *kept);
void kept_socket_close(struct kept_socket *kept);
