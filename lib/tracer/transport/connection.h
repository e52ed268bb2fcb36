/* Connecting to the daemon. Nothing here blocks without a time limit, or raises SIGPIPE. */
#pragma once

#include <stdbool.h>

#include "wire/protocol.h"

/* Makes the control socket (see wire/injection.h), and returns its other end or -1. */
int connection_make_control_socket(void);
void connection_cut_control_socket(void);

/* Connects through the control socket if there is one, and otherwise by path. If the daemon's queue is full, this waits
 * for WIRE_SILENCE_MS at most. Returns -1, with errno set, on failure. */
int connection_open(void);
bool connection_daemon_is_gone(void);

/* Processes tell each other that the daemon is silent by a mark on the socket's file; see wire_is_marked_silent. */
void connection_mark_silent(void);
bool connection_is_marked_silent(void);

/* Sends the hello. `memory` is a descriptor to hand over, or -1. */
bool connection_greet(int socket, enum wire_origin origin, int32_t parent_pid, int memory);
/* Waits until the socket is ready for `events`, a signal comes, or the time is up. */
void connection_wait(int socket, short events, long timeout_ms);
