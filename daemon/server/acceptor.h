/* Accepting connections and reading their hellos, on the event loop. */
#pragma once

#include <uv.h>

#include "base/vector.h"
#include "wire/protocol.h"

/* A connection's first message. The callback that gets this takes both descriptors. */
struct greeting {
    union {
        struct wire_hello hello;
        struct wire_request request;
    };
    struct ucred peer;
    int socket;
    int memory; /* the descriptor that came with it, usually the tracer's shared memory, or -1 */
};

typedef void acceptor_refusal(void *context, int32_t pid, const char *reason);

struct acceptor_events {
    void (*greeted)(void *context, const struct greeting *greeting);
    void (*requested)(void *context, const struct greeting *greeting);
    acceptor_refusal *refused;
    acceptor_refusal *missed; /* the hello is in order, but the daemon has no descriptors to spare */
    /* Something has arrived: call acceptor_admit. */
    void (*readable)(void *context);
};

struct acceptor {
    uv_poll_t poll;
    int listener;
    bool has_backlog;      /* connections may be waiting to be accepted */
    bool admits_all_users; /* otherwise only the daemon's user, and root */
    const struct acceptor_events *events;
    void *context;
    VECTOR(struct pending_connection *) pending; /* control sockets, and silent connections; oldest first */
};

/* Takes the listener. */
void acceptor_open(struct acceptor *acceptor, uv_loop_t *loop, int listener, bool admits_all_users,
                   const struct acceptor_events *events, void *context);
void acceptor_close(struct acceptor *acceptor);

/* Reports every hello that has been sent by now, in the order of their connections. */
void acceptor_admit(struct acceptor *acceptor);
/* Whether a hello is still to come, as from a child that is being forked. */
bool acceptor_is_expecting(const struct acceptor *acceptor);

/* Both reply to a request, and close its socket. */
void acceptor_send_reply(int socket, const struct wire_reply *reply);
void acceptor_reply(int socket, bool granted, int64_t ms, const char *text);
