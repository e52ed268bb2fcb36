/* The findings of `memtrack leaks`, for `top`.
 *
 * They take longer than a reading, so they have a thread, an opening of the file and a pace of their own. Only their
 * words are kept. */
#pragma once

#include "analysis/findings/wording.h"
#include "viewer/top/feed.h"

/* Each text may be NULL. */
struct judgement {
    VECTOR(struct finding_text) findings;
    char *verdict; /* or why the findings could not be had */
    char *remainder;
    char *unscanned;
    int64_t duration_ms; /* of the recording when it was judged */
    bool is_final;       /* the recording was over */
    bool has_failed;
    int64_t took_ms; /* of CPU time */
};

/* Start with the first three fields, and zeros. */
struct judging {
    struct options *options;
    const char *path;
    int64_t interval_ms;
    struct judgement *latest; /* NULL until the first is ready */

    /* For judging.c alone. */
    int64_t due_ms;
    unsigned generation;
    bool is_over;
    bool is_outdated; /* the recording has ended or been replaced since the work in progress began */
    bool is_busy;
    pthread_t thread;
};

/* Starts work that is due, or takes what is ready. Returns whether `latest` has changed. */
bool judging_poll(struct judging *judging, const struct feed *feed);
/* How long until judging_poll may have something to do, if that is sooner than `limit_ms`. */
int judging_wait_ms(const struct judging *judging, int limit_ms);
void judging_deinit(struct judging *judging);
