/* The requests of memtrack's own commands, such as a mark, a scan or a snapshot. Each gets its reply once the file has
 * all that happened before it. They live on the event loop. */
#pragma once

#include "daemon/server/process_table.h"
#include "daemon/symbols/symbolizer.h"

struct pending_request {
    int socket;
    int64_t ms;
    struct snapshot_request *snapshot; /* NULL unless it asks for one; the next three belong to that */
    int32_t pid;
    uid_t uid;
    bool is_handed_over;    /* to the process's image */
    uint64_t save_ticket;   /* 0 until its snapshot is done */
    uint64_t commit_ticket; /* 0 until the images have saved and their addresses are named */
};

struct requests {
    struct process_table *process_table;
    struct symbolizer *symbolizer;
    const char *path;
    uint64_t last_ticket;
    VECTOR(struct pending_request) pending;
};

void requests_add(struct requests *requests, const struct greeting *greeting);
/* Replies to those that are ready, and returns whether any is left. */
bool requests_review(struct requests *requests);
