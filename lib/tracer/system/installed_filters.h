/* Copies of the seccomp filters that the program has installed. Each of the tracer's system calls is tried on them
 * first, and fails with EPERM, without being made, unless they all allow it. A filter for one thread counts for all. */
#pragma once

#include "tracer/system/system.h"
#include "wire/seccomp_filter.h"

/* Whether there is room for a copy of this filter. Called with the lock held. */
bool filters_have_room(const struct sock_fprog *filter);
/* Returns the copy, or NULL if the filter is already known. If there is no room, every system call is refused from then
 * on. Called with the lock held. */
struct sock_fprog *filters_add(const struct sock_fprog *filter);
/* Removes the copy of a filter that the kernel rejected. */
void filters_remove(struct sock_fprog *copy);

/* Whether the call is allowed with any arguments. */
bool filters_allow(long number);

/* These enclose system calls that must all be made if the first is, such as blocking signals and unblocking them. */
void filters_begin_calls(void);
void filters_end_calls(void);
/* Call this before a filter is installed for all threads. It waits, for a second at most, until no thread is about to
 * make a call that it has tried only on the older filters. The older filters must allow futex. */
void filters_wait_for_calls(void);
