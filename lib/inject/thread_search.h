/* Borrowing a thread that is at a safe point, at a time when the loader's locks are free so that dlopen can run. */
#pragma once

#include "inject/borrowed_thread.h"

/* Keeps trying for a few seconds. After success, the caller must call borrowed_thread_end. */
bool thread_search_borrow(struct borrowed_thread *thread, const struct target *target, bool trusts_seccomp,
                          struct error *error);
