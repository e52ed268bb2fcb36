/* The command line of memtrackd, which also carries out `memtrack attach` and `memtrack detach`. */
#pragma once

#include "base/error.h"
#include "daemon/server/control.h"
#include "wire/protocol.h"

enum action { ACTION_NONE, ACTION_RUN, ACTION_SERVE, ACTION_ATTACH, ACTION_DETACH, ACTION_COUNT };

struct action_spec {
    const char *name;
    const char *program; /* the one that the user types: memtrack runs memtrackd for `attach` and `detach` */
    const char *opening; /* the help before the list of options */
    const char *closing; /* the help after that list */
    int failure;         /* the exit status after a wrong call */
};

extern const struct action_spec action_specs[ACTION_COUNT];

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
    bool no_snapshots;
    bool check;
    bool self_check;
    bool allows_users;
    bool trusts_seccomp;
    enum wire_transport transport;
    enum wire_python python;
    char *hooks;           /* the values of --hook, one a line; NULL if there is none */
    int64_t duration_ms;   /* 0 for no limit */
    uint64_t sample_bytes; /* 0 to record everything */
    uint64_t max_size;     /* 0 if it is not given */
    uint64_t quota;        /* 0 if it is not given */
    int32_t pid;
    char **command;
};

bool options_parse(struct options *options, char **arguments, struct error *error);
void options_print_help(enum action action);
