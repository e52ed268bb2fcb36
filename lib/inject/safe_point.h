/* A safe point is a place where a thread can call dlopen and malloc without waiting for a lock that it holds itself.
 *
 * A thread may hold a lock of the allocator, the loader or libc whenever one of their frames is on its stack. There are
 * two exceptions: libc's frames that started the thread, and those of a system call in which it sleeps. In a signal
 * handler, the code that the signal interrupted must be at a safe point as well. */
#pragma once

#include "inject/tracee.h"

/* The thread must be stopped. */
bool thread_is_at_safe_point(const struct target *target, const struct tracee *tracee);
