/* The commands `attach` and `detach` run memtrackd, which is both the injector and the daemon. */
#include <errno.h>

#include "client/commands/commands.h"
#include "process/installation.h"

static void hand_over(char **arguments, struct error *error)
{
    AUTO_FREE char *daemon = installation_find_daemon(error);

    if (daemon && execv(daemon, arguments) != 0)
        error_set(error, "cannot run %s: %s; run 'make install' again", daemon, strerror(errno));
}

const struct command attach_command = {
    .name = "attach",
    .purpose = "record a process that is already running",
    .hand_over = hand_over,
};

const struct command detach_command = {
    .name = "detach",
    .purpose = "stop recording a process, and leave it as it was",
    .hand_over = hand_over,
};
