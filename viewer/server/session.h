/* A recording that answers one question after another, and what is kept between them.
 *
 * The file is connected only while a question is answered, since an open reader holds up its daemon. All that is kept
 * is thrown away when the file has changed. */
#pragma once

#include "viewer/server/outline.h"
#include "viewer/server/ranked_groups.h"

/* Start with the report, already analysed, and zeros. */
struct session {
    struct report *report;

    bool is_prepared;
    unsigned readings; /* how often the file has been read anew */
    char *path;
    struct filter filter; /* the command line's, without its window; a question narrows it */
    struct call_tree functions;
    uint32_t *call_by_stack; /* in that tree; 0 until it is needed */
    struct call_tree lines;
    struct outline outlines[FRAME_CHOICES];
    struct ranked_groups ranked_groups;
};

/* For a session that outlives its report's first connection. */
bool session_connect(struct session *session, struct error *error);
void session_disconnect(struct session *session);

/* A front end that follows a recording shows the true age of its figures, in place of this warning. */
bool warning_is_about_age(const char *warning);

/* Each answer needs tens of megabytes for a moment, and fresh pages from the kernel would cost as much as its work. */
void session_reuse_freed_memory(void);
void session_prepare(struct session *session);
void session_deinit(struct session *session);
