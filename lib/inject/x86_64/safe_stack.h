/* Whether a thread can call dlopen and malloc right where it stands.
 *
 * It may hold a lock of the allocator, the loader or libc whenever one of their frames is on its stack. There are two
 * exceptions: libc's frames that started the thread, and those of a system call in which it sleeps. In a signal
 * handler, the code that the signal interrupted must be safe as well. */
#pragma once

#include "inject/x86_64/target.h"
#include "inject/x86_64/tracee.h"

/* The thread is stopped. */
bool thread_is_safe(const struct target *target, const struct tracee *tracee);
