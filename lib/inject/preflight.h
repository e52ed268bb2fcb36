/* The checks that are made before a process is changed in any way. Each failure gives the reason and the remedy. */
#pragma once

#include "base/error.h"

/* Fails if /proc alone shows that the process cannot be attached to, or if this build cannot attach. */
bool preflight_check(int32_t pid, struct error *error);
/* Explains why ptrace was denied, and returns false. */
bool preflight_explain_denial(int32_t pid, struct error *error);
/* Tries the stopped thread's seccomp filters on the tracer's system calls, for which one might kill the process.
 * Reading a filter takes CAP_SYS_ADMIN. Unreadable filters pass if we have as many ourselves, as in a container. */
bool preflight_check_seccomp(int32_t tid, struct error *error);
