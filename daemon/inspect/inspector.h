/* Looking into the process of one image: samples of its memory now and then, and leak scans. It belongs to that image's
 * thread, and adds to its rows. */
#pragma once

#include "daemon/inspect/high_water.h"
#include "daemon/inspect/inspected.h"
#include "daemon/inspect/oom_watch.h"
#include "daemon/inspect/residency.h"

enum { INSPECTOR_ALERT_MS = 10 };

struct inspector {
    struct inspected *inspected;
    /* Brings the accounts up to all that the process has recorded. Fails if the records make no sense. */
    bool (*catch_up)(void *context);
    /* Lets a process that waits for its scan at exit go on. */
    void (*reply)(void *context, uint32_t request);
    void *context;

    struct process_maps earlier;
    int64_t next_sample_ms;
    int64_t next_glance_ms;
    int64_t earliest_sample_ms;
    int64_t affordable_ms;      /* an extra sample before this would take too large a share of the time */
    uint64_t highest_anonymous; /* at any sample */
    struct high_water water;
    struct oom_watch oom;
    uint64_t saved_rss; /* the highest, as of the latest save, like the next */
    uint64_t saved_heaps;
    int64_t follow_up_ms; /* when an urgent save is to be followed by another, or 0 */
    struct residency residency;
    struct sharing sharing;
};

/* Call it as soon as the image begins, with the first fields set. */
void inspector_start(struct inspector *inspector);
void inspector_deinit(struct inspector *inspector);

void inspector_sample_if_due(struct inspector *inspector);
/* Whether memory is rising so fast that the next call of that should come within INSPECTOR_ALERT_MS. */
bool inspector_is_alert(const struct inspector *inspector);
/* Whether to save and commit now. A process that is running out of memory may be killed, and the daemon with it. */
bool inspector_has_urgent_news(const struct inspector *inspector);
/* Goes just before each save. */
void inspector_note_save(struct inspector *inspector);
/* For a process that has ended, once its row says how. Records a kill. */
void inspector_note_end(struct inspector *inspector);

/* Scans a process that waits at its exit and lets it go on, or else stops it for the scan. A failure is a warning. */
void inspector_scan(struct inspector *inspector);
