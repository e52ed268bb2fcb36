/* Standing in for the command towards whoever sends signals, so that each reaches it once.
 *
 * A signal for the whole process group, from the terminal or from `kill %1`, reaches the command by itself, and one
 * for memtrackd alone must be passed on. Nothing in the signal tells them apart. So a witness, a small process in the
 * same group, is asked whether it got the signal too. */
#pragma once

#include "daemon/cli/command.h"

/* Blocks every signal, for relay_until_exit to take them one by one. */
void relay_block_signals(struct inherited_signals *inherited);

struct relay {
    pid_t witness;
    int questions; /* -1 without a witness, and then only the terminal's signals count as the group's */
};

void relay_start(struct relay *relay);
/* Returns the command's wait status, leaving it a zombie, and ends the witness. */
int relay_until_exit(struct relay *relay, pid_t command);
