/* Keeping forks apart from the moments when the tracer holds a lock that is not its own: the loader's list lock, or one
 * of libunwind's. Nothing would ever release such a lock in the child.
 *
 * This is no lock. Either side may hold one that the other needs, so each gives way for at most a second and then goes
 * on. These keep errno. */
#pragma once

/* Around the use of such a lock. They nest. */
void fork_gate_enter(void);
void fork_gate_leave(void);

/* Before a fork, and after it in the parent and in the child. */
void fork_gate_close(void);
void fork_gate_open(void);
void fork_gate_forget(void);
