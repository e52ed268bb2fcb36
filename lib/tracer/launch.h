/* Telling the daemon about programs that are being started, so that it can say which it could not trace and why.
 * These keep errno. */
#pragma once

#include <alloca.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/records.h"

struct launch_target {
    int folder;       /* as for execveat: what a relative path starts from, and with an empty one the program itself */
    const char *path; /* or NULL */
    bool search;      /* a path without a slash is looked for in PATH */
};

enum wire_inheritance launch_find_inheritance(char *const *environment);
void launch_note(int32_t pid, struct launch_target target, char *const *environment);

/* This also empties the stream, since the image is about to be gone. */
void launch_before_exec(struct launch_target target, char *const *environment);
void launch_after_failed_exec(void);

/* Empties the variable that names the daemon, and returns the environment. */
char **launch_switch_off_tracer(char **environment);

/* The environment itself, or under a sandbox that bars the tracer a copy on the caller's stack, with that switched off.
 */
#define LAUNCH_SAFE_ENVIRONMENT(environment)                         \
    ({                                                               \
        size_t copy_size = launch_copy_size(environment);            \
        launch_make_safe(environment, alloca(copy_size), copy_size); \
    })
size_t launch_copy_size(char *const *environment);
char *const *launch_make_safe(char *const *environment, char **room, size_t size);
