/* The process images that are being recorded, and the watch for their ends. It lives on the event loop.
 *
 * A process says hello before it ends, and a new hello from the same pid ends its previous image. So the loop first
 * finds who has ended, then admits the hellos, and only then acts on the endings. */
#pragma once

#include "daemon/image/image.h"
#include "daemon/server/acceptor.h"
#include "daemon/server/heartbeat.h"

struct process_table {
    struct services services;
    struct heartbeat *heartbeat;
    uv_async_t *wake_up; /* signalled when there is something to review */
    VECTOR(struct table_entry *) entries;
    uint32_t last_process_id;
    bool acts_as_peers;    /* files are opened with the rights of the process that names them */
    struct quota quota;    /* for each image */
    int32_t watched_pid;   /* the process that was attached to, or 0 */
    bool watched_has_left; /* an image of that process has ended */
    /* The command of `run`. Its parent, and not the daemon, learns how it ended, and sends that here. */
    int32_t command_pid;
    bool command_ended;
    struct exit_status command_status;
};

bool process_table_admit(struct process_table *table, const struct greeting *greeting, struct error *error);

void process_table_check_lives(struct process_table *table);
/* Ends the images of the processes that were found to have ended, and removes those that are done. */
void process_table_review(struct process_table *table);
/* See image_wake_if_needed. */
void process_table_wake_readers(struct process_table *table);
/* Stops recording the processes that are still running. */
void process_table_abandon(struct process_table *table);

/* Whether any process that has ended is still being read. */
bool process_table_is_catching_up(const struct process_table *table);
/* Returns NULL unless the process is being recorded, and that user may look into it. */
struct image *process_table_find(const struct process_table *table, int32_t pid, uid_t uid);
/* A `pid` of 0 means all. */
void process_table_request_scans(struct process_table *table, int32_t pid, uid_t uid);
/* See image_request_save. */
void process_table_request_saves(struct process_table *table, uint64_t ticket);
bool process_table_has_saved(const struct process_table *table, uint64_t ticket);
