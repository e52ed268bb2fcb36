/* The command of `run`. It starts with the signal mask, dispositions, descriptors and process group that memtrackd
 * was given, which is why libuv does not spawn it. */
#pragma once

#include <signal.h>

#include "daemon/cli/options.h"

struct command {
    char *path;
    pid_t pid;
    int gate; /* the child waits for a byte on this socket, and answers with errno if exec fails */
};

/* What memtrackd changes for its own use, and the command must not see. */
struct inherited_signals {
    sigset_t mask;
    struct sigaction on_child;
};

/* The functions that return an int return 0, or the status for memtrackd to exit with after filling `error`. */
int command_find(struct command *command, const char *name, struct error *error);
/* Forks the child, so that its pid is known, but holds it before exec. `tracer` is the path of the library. */
int command_prepare(struct command *command, const struct options *options, const char *tracer, const char *socket,
                    const struct inherited_signals *signals, struct error *error);
/* Lets the child call exec, and waits to hear whether that worked. */
int command_release(struct command *command, struct error *error);
