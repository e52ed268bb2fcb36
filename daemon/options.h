/* memtrackd's command line. */
#pragma once

#include "base/error.h"
#include "wire/protocol.h"

/* memtrackd's own failures, apart from any status that a command is likely to have. */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

enum action { ACTION_HELP, ACTION_VERSION, ACTION_RUN };

struct options {
    enum action action;
    const char *output; /* NULL for the default */
    bool force;
    bool quiet;
    bool no_children;
    bool self_check;
    enum wire_transport transport;
    char **command;
};

bool options_parse(struct options *options, int count, char **arguments, struct error *error);
void options_print_help(void);
