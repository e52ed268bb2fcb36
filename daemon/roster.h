/* The processes that are being recorded, and the watch on their lives. It lives on the event loop.
 *
 * A process says hello before it ends, and a new hello from the same pid ends its previous image. So the loop first
 * finds who has ended, then admits the hellos, and only then acts on the endings. */
#pragma once

#include "daemon/door.h"
#include "daemon/heartbeat.h"
#include "daemon/ingest/image.h"

struct roster {
    struct services services;
    struct heartbeat *heartbeat;
    uv_async_t *wake_up; /* signalled when there is something to review */
    VECTOR(struct member *) members;
    uint32_t last_process_id;
    bool acts_as_peers; /* files are opened with the rights of the process that names them */
    struct quota quota; /* for each image */
    int32_t watched_pid;
    bool watched_has_left; /* an image of that process has ended */
    /* The command of `run`, whose parent says how it ended. */
    int32_t command_pid;
    bool command_ended;
    struct exit_status command_status;
};

bool roster_admit(struct roster *roster, const struct greeting *greeting, struct error *error);

void roster_check_lives(struct roster *roster);
/* Ends the images of the processes that were found to have ended, and lets go of those that are done. */
void roster_review(struct roster *roster);
/* See image_wake_if_needed. */
void roster_wake_readers(struct roster *roster);
/* Stops recording the processes that are still running. */
void roster_abandon(struct roster *roster);

/* Whether any process that has ended is still being read. */
bool roster_is_catching_up(const struct roster *roster);
/* A `pid` of 0 means all. */
void roster_request_scans(struct roster *roster, int32_t pid, uid_t uid);
/* See image_request_save. */
void roster_request_saves(struct roster *roster, uint64_t ticket);
bool roster_has_saved(const struct roster *roster, uint64_t ticket);
