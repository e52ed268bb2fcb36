/* The daemon's event loop. It only accepts, watches and decides; reading, naming and writing have their own threads. */
#pragma once

#include "store/writer.h"

struct server_setup {
    const char *path;
    struct writer *writer;
    int listener;
    int control; /* see control.h */
    int32_t command_pid;
    const char *command_path;
};

/* Takes the writer and the listener. Records until the command and all that it started have ended, or until it is told
 * to stop, and then closes the recording. */
bool server_run(const struct server_setup *setup, struct error *error);
