/* The file that a call of exec or posix_spawn is about to run. These are called with the lock held. */
#pragma once

#include <stdbool.h>

struct launch_target {
    int folder;       /* as for execveat: what a relative path starts from, and with an empty one the program itself */
    const char *path; /* or NULL */
    bool search;      /* a path without a slash is looked for in PATH */
};

/* The result lasts until the next call. */
const char *launch_target_find_path(struct launch_target target);
/* Whether it is, or is a script for, a program of another architecture or one that uses musl. */
bool launch_target_is_foreign(struct launch_target target);
