/* A call of one of libc's functions, held as data, so that the tracer can look at it, change it and pass it on. */
#pragma once

#include "tracer/system/compiler.h"
#include "wire/system_call.h"

/* The calls that the tracer acts on when the program makes them through syscall(); see process/watched_call.h. */
#define WATCHED_SYSTEM_CALLS(X) X(execve) X(execveat) X(exit_group) X(mlockall) X(prctl) X(seccomp)
#define MAPPING_SYSTEM_CALLS(X) X(mmap) X(munmap) X(mremap)

/* The numbers of functions that have no system call of their own. */
enum { WATCHED_EXECVPE = -1, WATCHED_FEXECVE = -2 };

struct libc_call {
    long number;
    long arguments[SYSTEM_CALL_ARGUMENTS];
    void *function;    /* the real function */
    bool takes_number; /* the function is syscall() */
};

static inline long libc_call_forward(const struct libc_call *call)
{
    long (*function)(long, ...) = call->function;
    const long *values = call->arguments;

    if (call->takes_number)
        return function(call->number, values[0], values[1], values[2], values[3], values[4], values[5]);
    return function(values[0], values[1], values[2], values[3], values[4], values[5]);
}
