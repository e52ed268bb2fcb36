/* Follows a recording: reads it again and again on another thread, so that keys never wait for the file, and keeps the
 * earlier counter snapshots that rates and gains are counted from. */
#pragma once

#include <pthread.h>

#include "viewer/top/reading.h"

enum counter_snapshot_role {
    COUNTER_SNAPSHOT_NOW,
    COUNTER_SNAPSHOT_NEXT_EARLIER,
    COUNTER_SNAPSHOT_EARLIER,
    COUNTER_SNAPSHOT_ORIGIN,
    COUNTER_SNAPSHOT_ROLES
};

/* Start with the first two fields, and zeros. */
struct feed {
    struct options *options;
    int64_t interval_ms;
    bool is_paused;
    char *path;
    struct reading *reading;
    struct counter_snapshot
        *counter_snapshots[COUNTER_SNAPSHOT_ROLES]; /* one may have several roles; NULL is the start of the recording */
    char *trouble;                                  /* why the latest attempt failed, or NULL */
    unsigned generation;                            /* goes up when another recording takes the file's name */

    /* For feed.c alone. */
    int64_t due_ms;
    bool is_busy;
    pthread_t thread;
    struct error error;
};

/* Makes the first reading. */
bool feed_open(struct feed *feed, const char *path, struct error *error);
void feed_deinit(struct feed *feed);

/* Starts a reading that is due, or takes one that is ready. Returns whether anything changed; all pointers into the
 * previous reading are then invalid. */
bool feed_poll(struct feed *feed);
/* How long until feed_poll may have something to do. */
int feed_wait_ms(const struct feed *feed);
/* The thread gets no signals, which are for the one that has the terminal. */
bool feed_start_thread(pthread_t *thread, void *(*body)(void *), void *context);
/* Counts gains from the present reading on. */
void feed_reset_origin(struct feed *feed);
