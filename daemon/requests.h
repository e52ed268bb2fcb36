/* Requests that are answered once the file has all that happened before them. They live on the event loop. */
#pragma once

#include "daemon/namer.h"
#include "daemon/roster.h"

struct pending_request {
    int socket;
    int64_t ms;
    uint64_t save_ticket;
    uint64_t commit_ticket; /* 0 until the images have saved and their addresses are named */
};

struct requests {
    struct roster *roster;
    struct namer *namer;
    const char *path;
    uint64_t last_ticket;
    VECTOR(struct pending_request) pending;
};

void requests_add(struct requests *requests, const struct greeting *greeting);
/* Answers those that are ready, and returns whether any is left. */
bool requests_review(struct requests *requests);
