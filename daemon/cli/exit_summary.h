/* What `run` and `attach` say on standard error at their end: a summary, and the recording's warnings. */
#pragma once

#include "daemon/server/control.h"

/* Waits for the daemon at the other end of `control`, with a progress line if that takes a while. Returns CONTROL_DONE,
 * CONTROL_FAILED, or CONTROL_STAYING if the daemon is going on. */
enum control_kind exit_summary_for_private(int control, const char *path, bool was_command_killed, bool quiet);
/* For a private daemon that the command found unresponsive. Says so and returns true, unless it has spoken since. */
bool exit_summary_for_silent(int control, const char *path);
/* For a daemon at --socket, which records others too. Only `pid` and its descendants since `since_ms` are summed up. */
bool exit_summary_for_shared(const char *socket, int32_t pid, int64_t since_ms, bool quiet);
