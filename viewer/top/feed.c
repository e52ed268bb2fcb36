#include "viewer/top/feed.h"

#include <signal.h>
#include <sys/param.h>

enum {
    LEAST_RATE_MS = 5000, /* rates cover between this and twice as long, since a training step comes and goes */
    REST_PER_WORK = 4,    /* a large recording is read less often, which leaves the CPU to its program */
    BUSY_WAIT_MS = 20,
    LONGEST_WAIT_MS = 1000,
};

static void assign(struct feed *feed, enum counter_snapshot_role role, struct counter_snapshot *counter_snapshot)
{
    struct counter_snapshot *previous = feed->counter_snapshots[role];

    feed->counter_snapshots[role] = counter_snapshot;
    for (enum counter_snapshot_role other = 0; other < COUNTER_SNAPSHOT_ROLES; other++)
        if (feed->counter_snapshots[other] == previous)
            return;
    if (previous)
        counter_snapshot_deinit(previous);
    free(previous);
}

static void forget_counter_snapshots(struct feed *feed)
{
    for (enum counter_snapshot_role role = 0; role < COUNTER_SNAPSHOT_ROLES; role++)
        assign(feed, role, NULL);
}

static bool continues(const struct feed *feed, const struct reading *reading)
{
    const struct report *before = &feed->reading->report;

    return reading->report.recording->started_unix_ms == before->recording->started_unix_ms &&
           reading->counter_snapshot->ms >= feed->counter_snapshots[COUNTER_SNAPSHOT_NOW]->ms &&
           reading->report.recording->processes.count >= before->recording->processes.count &&
           reading->report.analysis->stacks.nodes.count >= before->analysis->stacks.nodes.count;
}

static void take(struct feed *feed, struct reading *reading)
{
    struct counter_snapshot *counter_snapshot = reading->counter_snapshot;

    if (feed->reading && !continues(feed, reading)) {
        forget_counter_snapshots(feed);
        feed->generation++;
    }
    reading->counter_snapshot = NULL;
    reading_destroy(feed->reading);
    feed->reading = reading;
    feed->due_ms =
        clock_ms(CLOCK_MONOTONIC) + MAX(feed->interval_ms - reading->took_ms, reading->took_ms * REST_PER_WORK);
    assign(feed, COUNTER_SNAPSHOT_NOW, counter_snapshot);
    struct counter_snapshot *next = feed->counter_snapshots[COUNTER_SNAPSHOT_NEXT_EARLIER];
    if (!next && reading->report.recording->being_written) {
        assign(feed, COUNTER_SNAPSHOT_NEXT_EARLIER, counter_snapshot);
        assign(feed, COUNTER_SNAPSHOT_ORIGIN, counter_snapshot);
    } else if (next && counter_snapshot->ms > next->ms &&
               (!feed->counter_snapshots[COUNTER_SNAPSHOT_EARLIER] ||
                counter_snapshot->ms - next->ms >= LEAST_RATE_MS)) {
        assign(feed, COUNTER_SNAPSHOT_EARLIER, next);
        assign(feed, COUNTER_SNAPSHOT_NEXT_EARLIER,
               counter_snapshot->ms - next->ms >= LEAST_RATE_MS ? counter_snapshot : next);
    }
}

bool feed_open(struct feed *feed, const char *path, struct error *error)
{
    struct reading *reading = reading_create(feed->options, path, error);

    if (!reading)
        return false;
    feed->path = text_copy(reading->report.recording->path);
    take(feed, reading);
    return true;
}

static void *read_again(void *context)
{
    struct feed *feed = context;

    return reading_create(feed->options, feed->path, &feed->error);
}

bool feed_start_thread(pthread_t *thread, void *(*body)(void *), void *context)
{
    sigset_t all;
    sigset_t previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return !failure;
}

static bool wants_more(const struct feed *feed)
{
    return !feed->is_paused && feed->reading->report.recording->being_written;
}

bool feed_poll(struct feed *feed)
{
    void *reading = NULL;

    if (!wants_more(feed))
        return false;
    if (!feed->is_busy) {
        if (clock_ms(CLOCK_MONOTONIC) < feed->due_ms)
            return false;
        feed->is_busy = feed_start_thread(&feed->thread, read_again, feed);
        if (feed->is_busy)
            return false;
        reading = read_again(feed);
    } else if (pthread_tryjoin_np(feed->thread, &reading) != 0) {
        return false;
    }
    feed->is_busy = false;
    free(feed->trouble);
    feed->trouble = reading ? NULL : text_copy(feed->error.message);
    if (reading)
        take(feed, reading);
    else
        feed->due_ms = clock_ms(CLOCK_MONOTONIC) + feed->interval_ms;
    return true;
}

int feed_wait_ms(const struct feed *feed)
{
    int64_t left_ms = feed->due_ms - clock_ms(CLOCK_MONOTONIC);

    if (!wants_more(feed))
        return LONGEST_WAIT_MS;
    return feed->is_busy ? BUSY_WAIT_MS : (int)MIN(MAX(left_ms, 0), LONGEST_WAIT_MS);
}

void feed_reset_origin(struct feed *feed)
{
    if (feed->counter_snapshots[COUNTER_SNAPSHOT_ORIGIN])
        assign(feed, COUNTER_SNAPSHOT_ORIGIN, feed->counter_snapshots[COUNTER_SNAPSHOT_NOW]);
}

void feed_deinit(struct feed *feed)
{
    void *reading = NULL;

    if (feed->is_busy && pthread_join(feed->thread, &reading) == 0)
        reading_destroy(reading);
    forget_counter_snapshots(feed);
    reading_destroy(feed->reading);
    free(feed->trouble);
    free(feed->path);
}
