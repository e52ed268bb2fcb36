/* Telling the daemon about programs that are being started, so that it can say which it could not trace and why.
 * These keep errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool launch_inherits_tracer(char *const *environment);
/* With `search`, a path without a slash is looked for in PATH. */
void launch_note(int32_t pid, const char *path, bool search, char *const *environment);

/* This also empties the stream, since the image is about to be gone. */
void launch_before_exec(const char *path, bool search, char *const *environment);
/* An exec that returns has failed. Returns `result`. */
int launch_after_exec(int result);
