/* Decides whether a program that is being started inherits the tracer.
 *
 * LD_PRELOAD passes the tracer on, but that would harm some programs: one that inherits a dangerous seccomp filter may
 * be killed, musl's loader gives up, and a loader that cannot use the file complains. The tracer is left out of the
 * environments of those programs. Every function keeps errno. */
#pragma once

#include <alloca.h>

#include "tracer/process/launch.h"
#include "tracer/system/system.h"

struct inheritance {
    enum wire_inheritance kind;
    char *const *environment;
    size_t copy_size; /* 0 unless the tracer has to be left out */
};

/* Set once a seccomp filter could harm a tracer. New programs inherit the filter, but not this tracer's copy of it. */
extern HIDDEN _Atomic bool inheritance_barred_by_sandbox;

struct inheritance inheritance_decide(struct launch_target target, char *const *environment);

/* The environment to pass on. It may be a copy on the caller's stack, which is all that a vfork child can use. */
#define INHERITED_ENVIRONMENT(inheritance) inheritance_copy(inheritance, alloca((inheritance).copy_size))
char *const *inheritance_copy(struct inheritance inheritance, void *room);

/* Takes the tracer out of LD_PRELOAD in place. Calls such as system() take no environment, so `environ` is changed. */
void inheritance_remove_tracer(char *const *environment);
