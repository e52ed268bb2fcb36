/* Beginning and stopping a session, with the settings in `session`. entry/startup.h begins the first one in an image,
 * and forks.h those of forked children. */
#pragma once

#include "tracer/session.h"

/* Keeps the command line that each session reports: the arguments, each with its NUL. */
void session_keep_command(const char *arguments, size_t size);
/* Greets the daemon on `socket`, which is taken over and may be -1. Called with the lock held. */
bool session_begin(enum wire_origin origin, int socket);
/* Begins a forked child's session. With a socket of -1, it only lets go of the parent's session. Hold the lock. */
void session_begin_in_child(int socket);
/* In a forked child that has not begun its session, returns whether the parent was being recorded. */
bool session_was_running(void);
/* Undoes the tracer's changes to the program, and disconnects. Returns whether all patched code could be restored. */
bool session_stop(void);
