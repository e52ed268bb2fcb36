/* What memtrackd can be asked to do, and the help on each. */
#pragma once

#include "daemon/cli/options.h"

struct action_spec {
    const char *name;
    const char *program; /* under which the user knows it */
    const char *opening; /* of its help, before the options */
    const char *closing;
    int (*carry_out)(const struct options *options);
    int failure; /* the exit status after a wrong call */
};

extern const struct action_spec action_specs[ACTION_COUNT];
