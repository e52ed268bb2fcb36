/* Asking a running daemon for something, on its socket. */
#pragma once

#include "base/error.h"
#include "wire/protocol.h"

/* Where `memtrackd serve` listens by default. The caller frees the path. */
char *request_default_socket(void);

/* `text` may be NULL, and `descriptor` -1. Returns the connection on which the reply will come, or -1. */
int request_send(const char *socket_path, enum wire_origin request, const char *text, int descriptor,
                 struct error *error);
/* Closes the connection. Fails unless the request was granted. */
bool request_await(int connection, struct wire_reply *reply, struct error *error);

/* Sends a request that has no descriptor, and awaits the reply. */
bool request_make(const char *socket_path, enum wire_origin request, const char *text, struct wire_reply *reply,
                  struct error *error);
