/* Programs that are being started by exec or posix_spawn. The daemon is told of each, so that it can say which it could
 * not trace and why. */
#pragma once

#include <stdbool.h>

#include "wire/records.h"

struct launch_target {
    int folder;       /* as for execveat: the base of a relative path, or the program if the path is empty */
    const char *path; /* or NULL */
    bool search;      /* a path without a slash is looked for in PATH */
};

/* Whether the file, or the interpreter of a script, is for another architecture or musl. Called with the lock held. */
bool launch_target_is_foreign(struct launch_target target);

/* These three keep errno. */
void launch_note(int32_t pid, struct launch_target target, enum wire_inheritance inheritance);
/* Calls launch_note, and makes the stream flush early, since the exec will discard this image's rings. */
void launch_before_exec(struct launch_target target, enum wire_inheritance inheritance);
void launch_after_failed_exec(void);
