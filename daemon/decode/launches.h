/* Programs that were started and ought to say hello. One that never does is named in a warning, with the reason.
 * Any thread may call these. */
#pragma once

#include "daemon/writer/writer.h"

#define LAUNCH_ENVIRONMENT_OBSTACLE                                                                           \
    "it was started without LD_PRELOAD or MEMTRACK_SOCKET in its environment; pass both on to it, or run it " \
    "under memtrackd itself"

#define LAUNCH_ATTACH_OBSTACLE "an attach follows forks, but not into another program; attach to that one too"

#define LAUNCH_NESTED_OBSTACLE "it was given to another memtrackd, so it is in that one's recording"

#define LAUNCH_NO_FILE_OBSTACLE \
    "it cannot read libmemtrack.so, since its user or its root has changed; attach to it instead"

#define LAUNCH_SANDBOX_OBSTACLE                                                                              \
    "it inherits a seccomp filter that might kill it for a system call of the tracer's; run it without its " \
    "sandbox to record it"

struct launch {
    uint32_t launcher_id; /* the process that started it, or 0 for the command of `run` */
    int32_t pid;          /* 0 if it is not known */
    const char *obstacle; /* a static text that says why it cannot be traced, or NULL if no reason is known */
};

struct launches;

/* With `is_shared`, the launchers are unrelated programs, so each gets its own warnings. */
struct launches *launches_create(struct writer *writer, bool is_shared);
void launches_destroy(struct launches *launches);

/* The hello may come before or after the expectation. */
void launches_expect(struct launches *launches, const struct launch *launch, const char *path);
void launches_cancel(struct launches *launches, int32_t pid);
void launches_note_hello(struct launches *launches, int32_t pid);

/* Warns of a program that was not traced, once for each path. */
void launches_report(struct launches *launches, const struct launch *launch, const char *path);

/* Finds the programs that have ended. Call it before taking in the hellos that have arrived, and launches_review
 * after, since a program says hello before it ends. */
void launches_check_lives(struct launches *launches);
/* Reports those that can no longer be expected, and returns whether any still is. With `settled`, every launcher's
 * records have been read, so no cancellation is to come. */
bool launches_review(struct launches *launches, bool settled);
