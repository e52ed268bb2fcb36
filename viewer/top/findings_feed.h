/* The findings of `memtrack leaks`, for `top`.
 *
 * They take longer than a refresh, so they are gathered on another thread, which opens the file for itself and runs at
 * its own pace. Only their text is kept. */
#pragma once

#include "analysis/findings/wording.h"
#include "viewer/top/feed.h"

/* The findings at one moment, in words. Each of the three sentences may be NULL. */
struct findings_update {
    VECTOR(struct finding_text) findings;
    char *verdict; /* or the error, if `has_failed` */
    char *remainder;
    char *unscanned;
    int64_t duration_ms; /* of the recording when the findings were gathered */
    bool is_final;       /* the recording was over */
    bool has_failed;
    int64_t took_ms; /* the CPU time that gathering them took */
};

/* Start with the feed, which must outlive it, and zeros. */
struct findings_feed {
    const struct feed *feed;        /* the other thread uses only its options and its path, which never change */
    struct findings_update *latest; /* NULL until the first is ready */

    /* Private to findings_feed.c. */
    unsigned generation;
    bool is_over;
    bool is_outdated; /* the recording has ended or been replaced since the work in progress began */
    struct background_job job;
};

/* Starts work that is due, or takes what is ready. Returns whether `latest` has changed. */
bool findings_feed_poll(struct findings_feed *source);
/* How long until findings_feed_poll may have something to do, if that is sooner than `limit_ms`. */
int findings_feed_wait_ms(const struct findings_feed *source, int limit_ms);
void findings_feed_deinit(struct findings_feed *source);
