/* Keeps forks apart from the moments when the tracer holds a lock that is not its own: the loader's list lock, or one
 * of libunwind's. Nothing would ever release such a lock in the child.
 *
 * The gate is not a lock. Either side may hold a lock that the other needs, so each waits for at most a second and then
 * goes on. Every function keeps errno. */
#pragma once

/* Call these around the use of such a lock. They may nest. */
void fork_gate_enter(void);
void fork_gate_leave(void);

/* Close the gate before a fork. Afterwards the parent opens it, and the child forgets it. */
void fork_gate_close(void);
void fork_gate_open(void);
void fork_gate_forget(void);
