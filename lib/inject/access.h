/* Why a process cannot be looked into, whether to attach to it or to read it. Each failure gives the reason and the
 * remedy. This needs no port, unlike the rest of the folder. */
#pragma once

#include "base/error.h"

/* The name of our process that keeps another stopped, as hold.h describes. */
#define HOLDER_NAME "memtrack-hold"

/* Fails unless the pid is that of a program's process which has not ended. */
bool access_check_process(int32_t pid, struct error *error);
/* Explains why the right to use ptrace was denied, and returns false. `action` is what the user is to try again, such
 * as "attach", and `last_resort` is the advice where nobody has the right. */
bool access_explain_denial(int32_t pid, const char *action, const char *last_resort, struct error *error);

/* Locks /proc/PID against our other injectors and holders, and returns a descriptor whose closing unlocks it. ptrace
 * alone would not keep them apart, since each could take a different thread. After the timeout it goes on unlocked. */
int access_lock(int32_t pid, int timeout_ms);
