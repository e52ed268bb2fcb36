/* A recording that serves one request after another, and the caches that are kept between requests.
 *
 * The file is connected only during a request, since an open reader holds up its daemon. The caches are thrown away
 * when the file has changed. */
#pragma once

#include "viewer/server/flame_tree.h"
#include "viewer/server/measurement.h"

/* Start with the report, already analysed, and zeros. */
struct session {
    struct report *report;

    bool is_prepared;
    unsigned load_count; /* how often the file has been read anew */
    char *path;
    struct filter filter;       /* the command line's, without its window; a query narrows it */
    struct call_tree functions; /* for flame graphs */
    uint32_t *call_by_stack;    /* in `functions`; 0 until it is needed */
    struct call_tree lines;     /* for the stacks that are listed frame by frame */
    struct flame_tree flame_trees[FRAME_CHOICES];
    struct measurement measurement;
};

/* Opens the file for a request, and loads it anew if it has changed. */
bool session_connect(struct session *session, struct error *error);
void session_disconnect(struct session *session);

/* Makes malloc keep freed memory. Each reply needs tens of megabytes for a moment, and fresh pages from the kernel
 * would cost as much as the reply's own work. */
void session_reuse_freed_memory(void);
void session_prepare(struct session *session);
void session_deinit(struct session *session);
