/* What `run` and `attach` say on standard error at their end: a summary, and the recording's warnings. */
#pragma once

#include "daemon/server/control.h"

/* Waits for the daemon at the other end of `control`, with a progress line if that takes a while. Returns CONTROL_DONE,
 * CONTROL_FAILED, or CONTROL_STAYING if the daemon is going on. */
enum control_kind exit_summary_to_own(int control, const char *path, bool was_command_killed, bool quiet);
/* For a daemon of our own that the command has found silent: says so, unless it has spoken or ended since. */
bool exit_summary_to_silent(int control, const char *path);
/* For a daemon that serves others too; only `pid` and its descendants since that time are summed up. */
bool exit_summary_to_shared(const char *socket, int32_t pid, int64_t since_ms, bool quiet);
