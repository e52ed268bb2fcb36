/* The socket to the daemon. It never blocks without a limit, and never raises SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/protocol.h"

/* A wait is counted in slices, so that time in which the whole machine or container is frozen counts as one. */
enum { WAIT_SLICE_MS = 100, SILENCE_SLICES = 50 };

/* Returns -1, with errno set, on failure. */
int connection_open(void);
bool connection_daemon_is_gone(void);

/* `memory` is a descriptor to hand over, or -1. */
bool connection_greet(int socket, enum wire_origin origin, int32_t parent_pid, int memory);
/* Fails if the daemon is gone, or reads nothing for SILENCE_SLICES. */
bool connection_send(int socket, const void *bytes, size_t size);
/* Waits one slice at most. */
bool connection_wait(int socket, short events);
