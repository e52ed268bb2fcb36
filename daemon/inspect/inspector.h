/* Looks into the process of one image from outside: it polls RSS, samples resident memory now and then, watches for an
 * OOM kill, and scans for leaks. It belongs to that image's thread, and adds its results to the image's rows. */
#pragma once

#include "daemon/accounts/heap_errors.h"
#include "daemon/inspect/oom_watch.h"
#include "daemon/inspect/rss_sampler.h"

enum { INSPECTOR_ALERT_MS = 10 };

struct inspector_callbacks {
    /* Brings the accounts up to all that the process has recorded. Fails if the records make no sense. */
    bool (*catch_up)(void *context);
    /* Lets a process that waits for its scan at exit go on. */
    void (*reply)(void *context, uint32_t request);
    void *context;
};

struct inspector {
    struct traced_process *process;
    struct accounts *accounts;
    struct heap_errors *errors;
    struct batch *rows;
    struct inspector_callbacks callbacks;
    struct process_maps earlier; /* the mappings at the start of an attached or forked image */
    struct rss_poller poller;
    struct rss_sampler sampler;
    struct oom_watch oom;

    int64_t next_poll_ms;
    int64_t next_sample_ms;
    int64_t earliest_sample_ms; /* no extra sample comes before this */
    int64_t affordable_ms;      /* an extra sample before this would take too large a share of the time */
    uint64_t highest_anonymous; /* at any sample */
    uint64_t saved_peak_rss;    /* this and the next are as of the latest save */
    uint64_t saved_heap_peaks;
    int64_t follow_up_ms; /* when an urgent save is to be followed by another, or 0 */
    bool has_unsaved_snapshot;
};

/* Call it as soon as the image begins, since it takes the first look at the process. */
void inspector_init(struct inspector *inspector, struct traced_process *process, struct accounts *accounts,
                    struct heap_errors *errors, struct batch *rows, struct inspector_callbacks callbacks);
void inspector_deinit(struct inspector *inspector);

/* The process's resident anonymous memory as of the latest poll, or all of its RSS where the system does not tell. */
static inline uint64_t inspector_anonymous_bytes(const struct inspector *inspector)
{
    return inspector->poller.anonymous ?: inspector->poller.rss;
}

void inspector_sample_if_due(struct inspector *inspector);
/* Whether memory is rising so fast that inspector_sample_if_due should be called again within INSPECTOR_ALERT_MS. */
bool inspector_is_alert(const struct inspector *inspector);
/* Whether to save and commit now. A process that is running out of memory may be killed, and the daemon with it. */
bool inspector_has_urgent_news(const struct inspector *inspector);
/* Call it just before each save. */
void inspector_note_save(struct inspector *inspector);
/* Call it once the process's row says how the process ended. If it was killed, this records by whom. */
void inspector_note_end(struct inspector *inspector);

/* Scans a process that waits at its exit and lets it go on, or else stops it for the scan. A failure is a warning. */
void inspector_scan(struct inspector *inspector);
