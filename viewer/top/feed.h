/* Follows a recording: reads it again and again on another thread, so that keys never wait for the file, and keeps the
 * earlier counter snapshots that rates and gains are counted from. */
#pragma once

#include "viewer/top/background_job.h"
#include "viewer/top/refresh.h"

enum snapshot_role {
    SNAPSHOT_NOW,
    SNAPSHOT_NEXT_EARLIER, /* replaces SNAPSHOT_EARLIER once it is old enough */
    SNAPSHOT_EARLIER,      /* rates are counted from this one */
    SNAPSHOT_ORIGIN,       /* gains are counted from this one */
    SNAPSHOT_ROLES
};

/* Start with the first two fields, and zeros. */
struct feed {
    struct options *options;
    int64_t interval_ms;
    bool is_paused;
    char *path;
    struct refresh *refresh;
    struct counter_snapshot *snapshots[SNAPSHOT_ROLES]; /* may share a snapshot; NULL is the start of the recording */
    char *failure;                                      /* why the latest attempt failed, or NULL */
    unsigned generation;                                /* goes up when another recording takes the file's name */

    /* Private to feed.c. */
    struct background_job job;
    struct error error;
};

/* Makes the first refresh. */
bool feed_open(struct feed *feed, const char *path, struct error *error);
void feed_deinit(struct feed *feed);

/* Starts a refresh that is due, or takes one that is ready. Returns whether anything changed; all pointers into the
 * previous refresh are then invalid. */
bool feed_poll(struct feed *feed);
/* How long until feed_poll may have something to do. */
int feed_wait_ms(const struct feed *feed);
/* Counts gains from the present refresh on. */
void feed_reset_origin(struct feed *feed);
