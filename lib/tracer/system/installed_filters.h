/* Copies of the seccomp filters that the program has installed. Each of the tracer's system calls is tried on them
 * first, and fails with EPERM, without being made, unless they all allow it. A filter for one thread counts for all. */
#pragma once

#include "tracer/system/system.h"
#include "wire/seccomp_filter.h"

/* Whether there is room for another. Called with the lock held, like the next. */
bool filters_have_room(const struct sock_fprog *filter);
/* Returns the copy, or NULL if there was one already. With no room, every call is refused from then on. */
struct sock_fprog *filters_add(const struct sock_fprog *filter);
/* For one that the kernel did not take. */
void filters_remove(struct sock_fprog *copy);

/* Whether the call is allowed with any arguments. */
bool filters_allow(long number);

/* Around calls that must all be made if the first is. A filter that is about to reach all threads waits for these. */
void filters_begin_calls(void);
void filters_end_calls(void);
/* Waits, for a second at most, until no thread is about to make a call that it had tried on older filters only.
 * Those must allow futex. */
void filters_wait_for_calls(void);
