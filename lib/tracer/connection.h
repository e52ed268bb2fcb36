/* The socket to the daemon. It never blocks without a limit, and never raises SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/protocol.h"

/* A wait is counted in slices, so that time in which the whole machine or container is frozen counts as one. */
enum { WAIT_SLICE_MS = 100, SILENCE_SLICES = 50 };

/* Makes the lifeline (see wire/injection.h), and returns its other end or -1. */
int connection_make_lifeline(void);
void connection_cut_lifeline(void);

/* Through the lifeline if there is one, and otherwise by the socket's path. Returns -1, with errno set, on failure. */
int connection_open(void);
bool connection_daemon_is_gone(void);

/* `memory` is a descriptor to hand over, or -1. */
bool connection_greet(int socket, enum wire_origin origin, int32_t parent_pid, int memory);
/* Both fail if the daemon is gone, or is silent for SILENCE_SLICES. */
bool connection_send(int socket, const void *bytes, size_t size);
bool connection_receive(int socket, void *bytes, size_t size);
/* Waits one slice at most. */
bool connection_wait(int socket, short events);
