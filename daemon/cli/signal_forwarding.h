/* Forwards signals from memtrackd to the command, so that each one reaches the command exactly once.
 *
 * A signal for the whole process group, from the terminal or from `kill %1`, reaches the command by itself, and one for
 * memtrackd alone must be forwarded. Nothing in the signal tells the two apart. So a probe, a small process in the same
 * group, is asked whether it got the signal too. */
#pragma once

#include "daemon/cli/command.h"

/* Blocks every signal, for signals_forward_until_exit to take them one by one. */
void signals_block_all(struct inherited_signals *inherited);

struct group_signal_probe {
    pid_t pid;
    int socket; /* -1 if there is no probe; then only the terminal's signals count as the group's */
};

void group_signal_probe_start(struct group_signal_probe *probe);
/* Returns the command's wait status, leaving the command a zombie, and ends the probe. */
int signals_forward_until_exit(struct group_signal_probe *probe, pid_t command);
