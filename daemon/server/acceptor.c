#include "daemon/server/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "process/spare_descriptors.h"
#include "process/timebase.h"

enum { HELLO_TIMEOUT_MS = 30000, MAX_DESCRIPTORS = 8, CONNECTIONS_PER_CALL = 256, REASON_SIZE = 200 };

struct pending_connection {
    uv_poll_t poll;
    int socket;
    bool is_control_socket;
    bool is_vouched_for; /* it was handed over through a control socket, which a permitted user had sent */
    int64_t since_ms;
};

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct acceptor *acceptor = poll->data;

    acceptor->events->readable(acceptor->context);
}

void acceptor_open(struct acceptor *acceptor, uv_loop_t *loop, int listener, bool admits_all_users,
                   const struct acceptor_events *events, void *context)
{
    *acceptor = (struct acceptor){.poll.data = acceptor,
                                  .listener = listener,
                                  .admits_all_users = admits_all_users,
                                  .events = events,
                                  .context = context};
    /* SO_PEERCRED gives a peer the pid of the last process that called listen, which must be the daemon. */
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
    VECTOR_EACH (connection, &acceptor->pending) {
        uv_close((uv_handle_t *)&(*connection)->poll, free_pending_connection);
        close((*connection)->socket);
    }
    VECTOR_FREE(&acceptor->pending);
    uv_close((uv_handle_t *)&acceptor->poll, NULL);
    close(acceptor->listener);
    acceptor->listener = -1;
    acceptor->has_backlog = false;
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
    struct pending_connection *connection = memory_allocate(1, sizeof *connection);

    *connection = description;
    connection->since_ms = timebase_now_ms();
    if (!is_unix_socket(connection->socket) ||
        uv_poll_init(acceptor->poll.loop, &connection->poll, connection->socket) != 0) {
        cleanup_close(&connection->socket);
        free(connection);
        return;
    }
    connection->poll.data = acceptor;
    uv_poll_start(&connection->poll, UV_READABLE, on_readable);
    *VECTOR_ADD(&acceptor->pending) = connection;
}

static void accept_all(struct acceptor *acceptor)
{
    int socket = -1;

    /* When descriptors run low, the rest wait for the next call. Most connections close right after their hello. */
    do {
        socket = accept4(acceptor->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket < 0)
            break;
        /* Linux copies this from the listener, but gVisor does not. */
        setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        add_pending_connection(acceptor, (struct pending_connection){.socket = socket});
    } while (spare_descriptors_are_free(2 * SPARE_DESCRIPTORS));
    acceptor->has_backlog = socket >= 0;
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

static void read_ancillary_data(struct msghdr *message, struct greeting *greeting)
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

/* A hello is always sent in one piece. Returns its size, 0 at the end of the connection, or -1. */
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
        read_ancillary_data(&message, greeting);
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

/* The user who connected counts, since a program may change its user later. */
static bool check_user(const struct acceptor *acceptor, const struct pending_connection *connection,
                       char reason[REASON_SIZE])
{
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(connection->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    snprintf(reason, REASON_SIZE, "it belongs to user %d, and this memtrackd was started without --allow-users",
             (int)peer.uid);
    return acceptor->admits_all_users || connection->is_vouched_for || peer.uid == geteuid() || peer.uid == 0;
}

/* Requests and resumed streams keep no further descriptor. */
static bool has_room_for(const struct greeting *greeting)
{
    return greeting->hello.origin > WIRE_REQUEST_CONTROL_SOCKET || greeting->hello.origin == WIRE_ORIGIN_RESUME ||
           spare_descriptors_are_free(SPARE_DESCRIPTORS);
}

void acceptor_send_reply(int socket, const struct wire_reply *reply)
{
    char unread[sizeof(struct wire_request)];

    /* Closing a socket with unread bytes would make the peer's next read fail. */
    recv(socket, unread, sizeof unread, MSG_DONTWAIT);
    send(socket, reply, sizeof *reply, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(socket);
}

void acceptor_reply(int socket, bool granted, int64_t ms, const char *text)
{
    struct wire_reply reply = {.ms = ms, .granted = granted};

    snprintf(reply.text, sizeof reply.text, "%s", text);
    acceptor_send_reply(socket, &reply);
}

/* The tracer is told through its shared memory. Otherwise it would take the daemon to be slow, and wait for it. */
static void refuse(struct acceptor *acceptor, const struct greeting *greeting, const char *reason,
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

static void admit(struct acceptor *acceptor, struct greeting *greeting)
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

/* This and read_hello return whether the connection stays pending. */
static bool read_control_socket(struct acceptor *acceptor, struct pending_connection *control_socket)
{
    for (int count = 0; count < CONNECTIONS_PER_CALL; count++) {
        struct greeting handed_over = {.socket = control_socket->socket, .memory = -1};
        ssize_t size = receive_hello(&handed_over);

        if (size < 0 && errno == EAGAIN)
            break;
        if (size <= 0) {
            uv_close((uv_handle_t *)&control_socket->poll, free_pending_connection);
            close(control_socket->socket);
            return false;
        }
        add_pending_connection(acceptor,
                               (struct pending_connection){.socket = handed_over.memory, .is_vouched_for = true});
    }
    return true;
}

static bool read_hello(struct acceptor *acceptor, struct pending_connection *connection)
{
    struct greeting greeting = {.socket = connection->socket, .memory = -1};
    ssize_t size = receive_hello(&greeting);
    char reason[REASON_SIZE];

    if (size < 0 && errno == EAGAIN && timebase_now_ms() - connection->since_ms < HELLO_TIMEOUT_MS)
        return true;
    uv_close((uv_handle_t *)&connection->poll, free_pending_connection);
    if (size <= 0)
        close(greeting.socket);
    else if (!check_hello(&greeting, (size_t)size, reason) || !check_user(acceptor, connection, reason))
        refuse(acceptor, &greeting, reason, acceptor->events->refused);
    else if (!has_room_for(&greeting))
        refuse(acceptor, &greeting, SPARE_DESCRIPTORS_ADVICE, acceptor->events->missed);
    else
        admit(acceptor, &greeting);
    return false;
}

void acceptor_admit(struct acceptor *acceptor)
{
    size_t kept = 0;

    if (acceptor->listener < 0)
        return;
    accept_all(acceptor);
    /* Reading one connection may add others. */
    for (size_t index = 0; index < acceptor->pending.count; index++) {
        struct pending_connection *connection = acceptor->pending.items[index];
        bool stays = connection->is_control_socket ? read_control_socket(acceptor, connection)
                                                   : read_hello(acceptor, connection);

        if (stays)
            acceptor->pending.items[kept++] = connection;
    }
    acceptor->pending.count = kept;
}

bool acceptor_is_expecting(const struct acceptor *acceptor)
{
    VECTOR_EACH (connection, &acceptor->pending)
        if (!(*connection)->is_control_socket)
            return true;
    return acceptor->has_backlog;
}
