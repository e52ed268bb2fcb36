/* The command line of memtrackd, and of `memtrack attach` and `memtrack detach`, which it carries out. */
#pragma once

#include "base/error.h"
#include "daemon/server/control.h"
#include "wire/protocol.h"

enum action { ACTION_NONE, ACTION_RUN, ACTION_SERVE, ACTION_ATTACH, ACTION_DETACH, ACTION_COUNT };

struct options {
    enum action action;
    bool help;
    bool version;
    const char *output; /* see output_path.h */
    char *socket;       /* absolute; NULL if it is not given */
    const char *allocator;
    const char *metrics;
    bool force;
    bool quiet;
    bool children;
    bool no_children;
    bool no_scan;
    bool check;
    bool self_check;
    bool allows_users;
    bool trusts_seccomp;
    enum wire_transport transport;
    enum wire_python python;
    char *hooks;           /* one a line, or NULL */
    int64_t duration_ms;   /* 0 for no limit */
    uint64_t sample_bytes; /* 0 to record everything */
    uint64_t max_size;     /* 0 if it is not given */
    uint64_t quota;        /* likewise */
    int32_t pid;
    char **command;
};

bool options_parse(struct options *options, char **arguments, struct error *error);
void options_print_help(enum action action);
