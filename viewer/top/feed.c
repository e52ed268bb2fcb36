#include "viewer/top/feed.h"

enum {
    LEAST_RATE_MS = 5000, /* rates cover between this and twice as long, since a training step comes and goes */
    REST_PER_WORK = 4,    /* a large recording is read less often, which leaves the CPU to its program */
    BUSY_WAIT_MS = 20,
    LONGEST_WAIT_MS = 1000,
};

/* Gives a snapshot a role, and frees the snapshot that had the role unless it has another. */
static void assign(struct feed *feed, enum snapshot_role role, struct counter_snapshot *snapshot)
{
    struct counter_snapshot *previous = feed->snapshots[role];

    feed->snapshots[role] = snapshot;
    for (enum snapshot_role other = 0; other < SNAPSHOT_ROLES; other++)
        if (feed->snapshots[other] == previous)
            return;
    if (previous)
        counter_snapshot_deinit(previous);
    free(previous);
}

static void forget_snapshots(struct feed *feed)
{
    for (enum snapshot_role role = 0; role < SNAPSHOT_ROLES; role++)
        assign(feed, role, NULL);
}

/* Whether a refresh is of the same recording as the last, and not of a new one under the same name. */
static bool continues(const struct feed *feed, const struct refresh *refresh)
{
    const struct report *before = &feed->refresh->report;

    return refresh->report.recording->started_unix_ms == before->recording->started_unix_ms &&
           refresh->snapshot->ms >= feed->snapshots[SNAPSHOT_NOW]->ms &&
           refresh->report.recording->processes.count >= before->recording->processes.count &&
           refresh->report.analysis->stacks.nodes.count >= before->analysis->stacks.nodes.count;
}

static void take(struct feed *feed, struct refresh *refresh)
{
    struct counter_snapshot *snapshot = refresh->snapshot;

    if (feed->refresh && !continues(feed, refresh)) {
        forget_snapshots(feed);
        feed->generation++;
    }
    refresh->snapshot = NULL;
    refresh_destroy(feed->refresh);
    feed->refresh = refresh;
    feed->job.due_ms =
        clock_ms(CLOCK_MONOTONIC) + MAX(feed->interval_ms - refresh->took_ms, refresh->took_ms * REST_PER_WORK);
    assign(feed, SNAPSHOT_NOW, snapshot);
    struct counter_snapshot *next = feed->snapshots[SNAPSHOT_NEXT_EARLIER];
    if (!next && refresh->report.recording->being_written) {
        assign(feed, SNAPSHOT_NEXT_EARLIER, snapshot);
        assign(feed, SNAPSHOT_ORIGIN, snapshot);
    } else if (next && snapshot->ms > next->ms &&
               (!feed->snapshots[SNAPSHOT_EARLIER] || snapshot->ms - next->ms >= LEAST_RATE_MS)) {
        assign(feed, SNAPSHOT_EARLIER, next);
        assign(feed, SNAPSHOT_NEXT_EARLIER, snapshot->ms - next->ms >= LEAST_RATE_MS ? snapshot : next);
    }
}

bool feed_open(struct feed *feed, const char *path, struct error *error)
{
    struct refresh *refresh = refresh_create(feed->options, path, error);

    if (!refresh)
        return false;
    feed->path = text_copy(refresh->report.recording->path);
    take(feed, refresh);
    return true;
}

static void *read_again(void *context)
{
    struct feed *feed = context;

    return refresh_create(feed->options, feed->path, &feed->error);
}

static bool wants_more(const struct feed *feed)
{
    return !feed->is_paused && feed->refresh->report.recording->being_written;
}

bool feed_poll(struct feed *feed)
{
    void *refresh = NULL;

    if (!wants_more(feed) || !background_job_poll(&feed->job, read_again, feed, &refresh))
        return false;
    free(feed->failure);
    feed->failure = refresh ? NULL : text_copy(feed->error.message);
    if (refresh)
        take(feed, refresh);
    else
        feed->job.due_ms = clock_ms(CLOCK_MONOTONIC) + feed->interval_ms;
    return true;
}

int feed_wait_ms(const struct feed *feed)
{
    return wants_more(feed) ? background_job_wait_ms(&feed->job, BUSY_WAIT_MS, LONGEST_WAIT_MS) : LONGEST_WAIT_MS;
}

void feed_reset_origin(struct feed *feed)
{
    if (feed->snapshots[SNAPSHOT_ORIGIN])
        assign(feed, SNAPSHOT_ORIGIN, feed->snapshots[SNAPSHOT_NOW]);
}

void feed_deinit(struct feed *feed)
{
    refresh_destroy(background_job_finish(&feed->job));
    forget_snapshots(feed);
    refresh_destroy(feed->refresh);
    free(feed->failure);
    free(feed->path);
}
