/* The calls of libc's that change what the tracer may do, or that end an image. The program reaches them through an
 * export, through a patch or through syscall(), and each way leads here. */
#pragma once

#include "tracer/system/system.h"

/* Those that syscall() can make. */
#define WATCHED_SYSTEM_CALLS(X) X(execve) X(execveat) X(exit_group) X(mlockall) X(prctl) X(seccomp)

/* These stand in for the number where a function has none. */
enum { WATCHED_EXECVPE = -1, WATCHED_FEXECVE = -2 };

struct watched_call {
    long number;
    long arguments[SYSTEM_CALL_ARGUMENTS];
    void *function;    /* the real one */
    bool takes_number; /* it is syscall() */
};

static inline bool watched_call_includes(long number)
{
#define MATCHES(name) || number == SYS_##name
    return false WATCHED_SYSTEM_CALLS(MATCHES);
#undef MATCHES
}

/* Does what is due before and after the real function. For one that returns an int, only those bits mean anything. */
long watched_call_run(const struct watched_call *call);
/* Only calls the real function. */
long watched_call_forward(const struct watched_call *call);
