/* The daemon's event loop. It only accepts, watches and decides; reading, naming and writing have their own threads. */
#pragma once

#include "daemon/image/quota.h"
#include "daemon/metrics/endpoint.h"
#include "store/write/local_staging.h"

enum server_role {
    SERVER_FOR_RUN,    /* until the command and all that it started have ended */
    SERVER_FOR_ATTACH, /* until the control channel says so */
    SERVER_FOR_ALL,    /* until a signal */
};

struct server_setup {
    enum server_role role;
    const char *path;
    struct local_staging staging;
    struct endpoint *metrics; /* may be NULL */
    struct store_writer *store;
    uint64_t max_size; /* 0 for the default */
    struct quota quota;
    struct append_state append_state;
    const char *socket_path;
    int listener;
    bool admits_all_users;
    bool no_snapshots;        /* apart from those that are requested */
    bool has_only_streams;    /* every process will use the stream transport */
    int control;              /* see control.h; -1 for `serve`, which is one process */
    int32_t pid;              /* of the command, or of the process that is attached to */
    const char *command_path; /* for a run */
};

/* Call it before the file is opened. */
void server_prepare_process(void);
/* Takes the store and the listener. Records for as long as its role says, or until it is told to stop, and then closes
 * the recording. */
bool server_run(struct server_setup *setup, struct error *error);
