/* Following the program into the child of a fork. Nothing of the tracer's is locked while the fork is under way. */
#pragma once

#include <stdbool.h>

/* Registers the fork handlers. */
void forks_watch(void);
/* Returns whether a session is running, after beginning that of a forked child if it is due. Hooks call this before
 * they record, so a fork that runs no handlers is followed too. Keeps errno. */
bool forks_ensure_session(void);
