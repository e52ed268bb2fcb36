/* What memtrackd can be asked to do, and the help on each action. */
#pragma once

enum action { ACTION_NONE, ACTION_RUN, ACTION_SERVE, ACTION_ATTACH, ACTION_DETACH, ACTION_COUNT };

struct action_spec {
    const char *name;
    const char *program; /* the one that the user types: memtrack runs memtrackd for `attach` and `detach` */
    const char *opening; /* the help before the list of options */
    const char *closing; /* the help after that list */
    int failure;         /* the exit status after a wrong call */
};

extern const struct action_spec action_specs[ACTION_COUNT];
