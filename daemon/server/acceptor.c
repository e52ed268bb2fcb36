#include "daemon/server/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "process/spare_descriptors.h"
#include "process/timebase.h"

enum { HELLO_TIMEOUT_MS = 30000, MAX_DESCRIPTORS = 8, CONNECTIONS_PER_LOOK = 256, REASON_SIZE = 200 };

struct pending_connection {
    uv_poll_t poll;
    int socket;
    bool is_control_socket;
    bool is_invited; /* it came through a control socket, for which somebody who may enter has vouched */
    int64_t since_ms;
};

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct acceptor *acceptor = poll->data;

    (void)status;
    (void)events;
    acceptor->events->knocked(acceptor->context);
}

void acceptor_open(struct acceptor *acceptor, uv_loop_t *loop, int listener, bool admits_all_users,
                   const struct acceptor_events *events, void *context)
{
    *acceptor = (struct acceptor){.poll.data = acceptor,
                                  .listener = listener,
                                  .admits_all_users = admits_all_users,
                                  .events = events,
                                  .context = context};
    /* A peer learns our pid from the last process that called this. */
    listen(listener, SOMAXCONN);
    uv_poll_init(loop, &acceptor->poll, listener);
    uv_poll_start(&acceptor->poll, UV_READABLE, on_readable);
}

static void free_pending_connection(uv_handle_t *poll)
{
    free(poll);
}

void acceptor_close(struct acceptor *acceptor)
{
    if (acceptor->listener < 0)
        return;
    VECTOR_EACH (pending_connection, &acceptor->pending_connections) {
        uv_close((uv_handle_t *)&(*pending_connection)->poll, free_pending_connection);
        close((*pending_connection)->socket);
    }
    VECTOR_FREE(&acceptor->pending_connections);
    uv_close((uv_handle_t *)&acceptor->poll, NULL);
    close(acceptor->listener);
    acceptor->listener = -1;
    acceptor->has_queue = false;
}

static bool is_unix_socket(int descriptor)
{
    int domain = 0;

    return getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 &&
           domain == AF_UNIX;
}

/* Takes the socket, which may be any descriptor that a peer has sent. */
static void add_pending_connection(struct acceptor *acceptor, struct pending_connection description)
{
    struct pending_connection *pending_connection = memory_allocate(1, sizeof *pending_connection);

    *pending_connection = description;
    pending_connection->since_ms = timebase_now_ms();
    if (!is_unix_socket(pending_connection->socket) ||
        uv_poll_init(acceptor->poll.loop, &pending_connection->poll, pending_connection->socket) != 0) {
        cleanup_close(&pending_connection->socket);
        free(pending_connection);
        return;
    }
    pending_connection->poll.data = acceptor;
    uv_poll_start(&pending_connection->poll, UV_READABLE, on_readable);
    *VECTOR_ADD(&acceptor->pending_connections) = pending_connection;
}

static void accept_all(struct acceptor *acceptor)
{
    int socket = -1;

    /* A crowd is let in by turns, since most of it gives its sockets back at once. */
    while ((socket = accept4(acceptor->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
        /* Linux copies this from the listener, but gVisor does not. */
        setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        add_pending_connection(acceptor, (struct pending_connection){.socket = socket});
        if (!spare_descriptors_are_free(2 * SPARE_DESCRIPTORS))
            break;
    }
    acceptor->has_queue = socket >= 0;
    /* Out of descriptors, the listener would stay readable and spin the loop; the next call tries again. */
    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        uv_poll_stop(&acceptor->poll);
    else if (!uv_is_active((uv_handle_t *)&acceptor->poll))
        uv_poll_start(&acceptor->poll, UV_READABLE, on_readable);
}

static bool is_request(const struct greeting *greeting)
{
    return greeting->hello.magic == WIRE_MAGIC && greeting->hello.origin >= WIRE_REQUEST_CONTROL_SOCKET;
}

static void read_control(struct msghdr *message, struct greeting *greeting)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&greeting->peer, CMSG_DATA(part), sizeof greeting->peer);
        for (size_t offset = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(offset) < part->cmsg_len;
             offset += sizeof(int)) {
            cleanup_close(&greeting->memory);
            memcpy(&greeting->memory, CMSG_DATA(part) + offset, sizeof(int));
        }
    }
}

/* A hello is sent in one piece. Returns its size, 0 at the end of the connection, or -1. */
static ssize_t receive_hello(struct greeting *greeting)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
    } control;
    struct iovec part = {&greeting->hello, sizeof greeting->hello};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t size = recvmsg(greeting->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (size > 0)
        read_control(&message, greeting);
    if (size == sizeof greeting->hello && is_request(greeting))
        recv(greeting->socket, greeting->request.text, sizeof greeting->request.text - 1, MSG_DONTWAIT);
    return size;
}

static bool check_hello(const struct greeting *greeting, size_t size, char reason[REASON_SIZE])
{
    const struct wire_hello *hello = &greeting->hello;

    if (hello->magic == WIRE_MAGIC && size >= offsetof(struct wire_hello, origin) && hello->version != WIRE_VERSION)
        snprintf(reason, REASON_SIZE,
                 "it speaks protocol version %u and this memtrackd speaks %d; use the " WIRE_TRACER_NAME
                 " that came with this memtrackd",
                 hello->version, WIRE_VERSION);
    else if (size != sizeof *hello || hello->magic != WIRE_MAGIC || hello->origin >= WIRE_ORIGINS ||
             hello->transport > WIRE_TRANSPORT_STREAM || hello->clock > WIRE_CLOCK_TSC)
        snprintf(reason, REASON_SIZE, "it does not speak memtrack's protocol");
    else if (greeting->peer.pid <= 0)
        snprintf(reason, REASON_SIZE, "it is outside this PID namespace; run memtrackd where it can see the process");
    else
        return true;
    return false;
}

/* It is the user who connected that counts: a program may change its own later. */
static bool check_user(const struct acceptor *acceptor, const struct pending_connection *pending_connection,
                       char reason[REASON_SIZE])
{
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(pending_connection->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    snprintf(reason, REASON_SIZE, "it belongs to user %d, and this memtrackd was started without --allow-users",
             (int)peer.uid);
    return acceptor->admits_all_users || pending_connection->is_invited || peer.uid == geteuid() || peer.uid == 0;
}

/* Requests and resumed streams keep no further descriptor. */
static bool has_room_for(const struct greeting *greeting)
{
    return greeting->hello.origin > WIRE_REQUEST_CONTROL_SOCKET || greeting->hello.origin == WIRE_ORIGIN_RESUME ||
           spare_descriptors_are_free(SPARE_DESCRIPTORS);
}

void acceptor_reply(int socket, bool granted, int64_t ms, const char *text)
{
    struct wire_reply reply = {.ms = ms, .granted = granted};
    char unread[sizeof(struct wire_request)];

    snprintf(reply.text, sizeof reply.text, "%s", text);
    /* Closing a socket with unread bytes would make the peer's next read fail. */
    recv(socket, unread, sizeof unread, MSG_DONTWAIT);
    send(socket, &reply, sizeof reply, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(socket);
}

/* A tracer would otherwise wait for a daemon that it takes to be slow. */
static void turn_away(struct acceptor *acceptor, const struct greeting *greeting, const char *reason,
                      acceptor_refusal *report)
{
    uint32_t dismissed = 1;

    report(acceptor->context, greeting->peer.pid, reason);
    if (greeting->hello.version == WIRE_VERSION && fcntl(greeting->memory, F_GET_SEALS) > 0)
        (void)!pwrite(greeting->memory, &dismissed, sizeof dismissed, offsetof(struct wire_region, status.dismissed));
    cleanup_close(&greeting->memory);
    if (is_request(greeting))
        acceptor_reply(greeting->socket, false, 0, reason);
    else
        close(greeting->socket);
}

static void let_in(struct acceptor *acceptor, struct greeting *greeting)
{
    if (!is_request(greeting)) {
        acceptor->events->greeted(acceptor->context, greeting);
    } else if (greeting->hello.origin == WIRE_REQUEST_CONTROL_SOCKET) {
        add_pending_connection(acceptor,
                               (struct pending_connection){.socket = greeting->memory, .is_control_socket = true});
        acceptor_reply(greeting->socket, true, 0, "");
    } else {
        cleanup_close(&greeting->memory);
        greeting->memory = -1;
        acceptor->events->requested(acceptor->context, greeting);
    }
}

/* These two return whether the pending connection is still to be waited for. */
static bool attend_control_socket(struct acceptor *acceptor, struct pending_connection *control_socket)
{
    for (int count = 0; count < CONNECTIONS_PER_LOOK; count++) {
        struct greeting stream_frame = {.socket = control_socket->socket, .memory = -1};
        ssize_t size = receive_hello(&stream_frame);

        if (size < 0 && errno == EAGAIN)
            break;
        if (size <= 0) {
            uv_close((uv_handle_t *)&control_socket->poll, free_pending_connection);
            close(control_socket->socket);
            return false;
        }
        add_pending_connection(acceptor,
                               (struct pending_connection){.socket = stream_frame.memory, .is_invited = true});
    }
    return true;
}

static bool attend(struct acceptor *acceptor, struct pending_connection *pending_connection)
{
    struct greeting greeting = {.socket = pending_connection->socket, .memory = -1};
    ssize_t size = receive_hello(&greeting);
    char reason[REASON_SIZE];

    if (size < 0 && errno == EAGAIN && timebase_now_ms() - pending_connection->since_ms < HELLO_TIMEOUT_MS)
        return true;
    uv_close((uv_handle_t *)&pending_connection->poll, free_pending_connection);
    if (size <= 0)
        close(greeting.socket);
    else if (!check_hello(&greeting, (size_t)size, reason) || !check_user(acceptor, pending_connection, reason))
        turn_away(acceptor, &greeting, reason, acceptor->events->refused);
    else if (!has_room_for(&greeting))
        turn_away(acceptor, &greeting, SPARE_DESCRIPTORS_ADVICE, acceptor->events->missed);
    else
        let_in(acceptor, &greeting);
    return false;
}

void acceptor_admit(struct acceptor *acceptor)
{
    size_t kept = 0;

    if (acceptor->listener < 0)
        return;
    accept_all(acceptor);
    /* Attending to one pending connection may add others. */
    for (size_t index = 0; index < acceptor->pending_connections.count; index++) {
        struct pending_connection *pending_connection = acceptor->pending_connections.items[index];

        if ((pending_connection->is_control_socket ? attend_control_socket : attend)(acceptor, pending_connection))
            acceptor->pending_connections.items[kept++] = pending_connection;
    }
    acceptor->pending_connections.count = kept;
}

bool acceptor_is_expecting(const struct acceptor *acceptor)
{
    VECTOR_EACH (pending_connection, &acceptor->pending_connections)
        if (!(*pending_connection)->is_control_socket)
            return true;
    return acceptor->has_queue;
}
