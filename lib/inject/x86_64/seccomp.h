/* A seccomp filter may kill a process for a system call that the tracer makes, so the filters are tried out first. */
#pragma once

#include "base/error.h"
#include "inject/x86_64/tracee.h"

/* The thread is stopped. Reading a filter takes CAP_SYS_ADMIN. One that cannot be read passes if it is `trusted`, or
 * if we have as many ourselves, as in a container, where they are the same. */
bool seccomp_check(const struct tracee *tracee, bool trusted, struct error *error);
