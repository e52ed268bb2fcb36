/* Accepting connections and reading their hellos, on the event loop. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "base/vector.h"
#include "wire/protocol.h"

/* The receiver takes both descriptors. */
struct greeting {
    union {
        struct wire_hello hello;
        struct wire_request request;
    };
    struct ucred peer;
    int socket;
    int memory; /* or -1 */
};

typedef void door_refusal(void *context, int32_t pid, const char *reason);

struct door_events {
    void (*greeted)(void *context, const struct greeting *greeting);
    void (*requested)(void *context, const struct greeting *greeting);
    door_refusal *refused;
    door_refusal *missed; /* a visitor in good order, for whom the daemon has no room */
    /* Something has arrived: call door_admit. */
    void (*knocked)(void *context);
};

struct door {
    uv_poll_t poll;
    int listener;
    bool has_queue;        /* connections may be waiting to be accepted */
    bool admits_all_users; /* otherwise only ours, and root */
    const struct door_events *events;
    void *context;
    VECTOR(struct visitor *) visitors; /* lifelines, and connections that are silent so far; oldest first */
};

/* Takes the listener. */
void door_open(struct door *door, uv_loop_t *loop, int listener, bool admits_all_users,
               const struct door_events *events, void *context);
void door_close(struct door *door);

/* Reports every hello that has been sent by now, in the order of their connections. */
void door_admit(struct door *door);
/* Whether a hello is still to come, as from a child that is being forked. */
bool door_is_expecting(const struct door *door);

/* Answers a request, and closes its socket. */
void door_reply(int socket, bool granted, int64_t ms, const char *text);
