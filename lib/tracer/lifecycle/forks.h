/* Following the program into the child of a fork. Nothing of the tracer's is locked while the fork is under way. */
#pragma once

/* Registers the fork handlers. */
void forks_watch(void);
/* Starts the child's session. The first hook to find GENERATION_FORKED calls it, so that a fork which runs no handlers
 * is followed too. */
void forks_notice_child(void);
