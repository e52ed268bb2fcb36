/* The file that a call of exec or posix_spawn is about to run. Both functions are called with the lock held. */
#pragma once

#include <stdbool.h>

struct launch_target {
    int folder;       /* as for execveat: the base of a relative path, or the program if the path is empty */
    const char *path; /* or NULL */
    bool search;      /* a path without a slash is looked for in PATH */
};

/* Returns the file's path, which lasts until the next call. */
const char *launch_target_find_path(struct launch_target target);
/* Whether the file, or the interpreter of a script, is built for another architecture or for musl. */
bool launch_target_is_foreign(struct launch_target target);
