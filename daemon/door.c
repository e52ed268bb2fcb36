#include "daemon/door.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "daemon/headroom.h"
#include "daemon/timebase.h"

enum { HELLO_PATIENCE_MS = 30000, MAX_DESCRIPTORS = 8, CONNECTIONS_PER_LOOK = 256, REASON_SIZE = 200 };

struct visitor {
    uv_poll_t poll;
    int socket;
    bool is_lifeline;
    bool is_invited; /* it came through a lifeline, for which somebody who may enter has vouched */
    int64_t since_ms;
};

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct door *door = poll->data;

    (void)status;
    (void)events;
    door->events->knocked(door->context);
}

void door_open(struct door *door, uv_loop_t *loop, int listener, bool admits_all_users,
               const struct door_events *events, void *context)
{
    *door = (struct door){.poll.data = door,
                          .listener = listener,
                          .admits_all_users = admits_all_users,
                          .events = events,
                          .context = context};
    /* A peer learns our pid from the last process that called this. */
    listen(listener, SOMAXCONN);
    uv_poll_init(loop, &door->poll, listener);
    uv_poll_start(&door->poll, UV_READABLE, on_readable);
}

static void free_visitor(uv_handle_t *poll)
{
    free(poll);
}

void door_close(struct door *door)
{
    if (door->listener < 0)
        return;
    VECTOR_EACH (visitor, &door->visitors) {
        uv_close((uv_handle_t *)&(*visitor)->poll, free_visitor);
        close((*visitor)->socket);
    }
    VECTOR_FREE(&door->visitors);
    uv_close((uv_handle_t *)&door->poll, NULL);
    close(door->listener);
    door->listener = -1;
    door->has_queue = false;
}

static bool is_unix_socket(int descriptor)
{
    int domain = 0;

    return getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 &&
           domain == AF_UNIX;
}

/* Takes the socket, which may be any descriptor that a peer has sent. */
static void add_visitor(struct door *door, struct visitor description)
{
    struct visitor *visitor = memory_allocate(1, sizeof *visitor);

    *visitor = description;
    visitor->since_ms = timebase_now_ms();
    if (!is_unix_socket(visitor->socket) || uv_poll_init(door->poll.loop, &visitor->poll, visitor->socket) != 0) {
        cleanup_close(&visitor->socket);
        free(visitor);
        return;
    }
    visitor->poll.data = door;
    uv_poll_start(&visitor->poll, UV_READABLE, on_readable);
    *VECTOR_ADD(&door->visitors) = visitor;
}

static void accept_all(struct door *door)
{
    int socket = -1;

    /* A crowd is let in by turns, since most of it gives its sockets back at once. */
    while ((socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
        /* Linux copies this from the listener, but gVisor does not. */
        setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        add_visitor(door, (struct visitor){.socket = socket});
        if (!headroom_has_descriptors(2 * HEADROOM_DESCRIPTORS))
            break;
    }
    door->has_queue = socket >= 0;
    /* Out of descriptors, the listener would stay readable and spin the loop; the next call tries again. */
    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        uv_poll_stop(&door->poll);
    else if (!uv_is_active((uv_handle_t *)&door->poll))
        uv_poll_start(&door->poll, UV_READABLE, on_readable);
}

static bool is_request(const struct greeting *greeting)
{
    return greeting->hello.magic == WIRE_MAGIC && greeting->hello.origin >= WIRE_REQUEST_LIFELINE;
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
static bool check_user(const struct door *door, const struct visitor *visitor, char reason[REASON_SIZE])
{
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(visitor->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    snprintf(reason, REASON_SIZE, "it belongs to user %d, and this memtrackd was started without --allow-users",
             (int)peer.uid);
    return door->admits_all_users || visitor->is_invited || peer.uid == geteuid() || peer.uid == 0;
}

/* Requests and resumed streams keep no further descriptor. */
static bool has_room_for(const struct greeting *greeting)
{
    return greeting->hello.origin > WIRE_REQUEST_LIFELINE || greeting->hello.origin == WIRE_ORIGIN_RESUME ||
           headroom_has_descriptors(HEADROOM_DESCRIPTORS);
}

void door_reply(int socket, bool granted, int64_t ms, const char *text)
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
static void turn_away(struct door *door, const struct greeting *greeting, const char *reason, door_refusal *report)
{
    uint32_t dismissed = 1;

    report(door->context, greeting->peer.pid, reason);
    if (greeting->hello.version == WIRE_VERSION && fcntl(greeting->memory, F_GET_SEALS) > 0)
        (void)!pwrite(greeting->memory, &dismissed, sizeof dismissed, offsetof(struct wire_region, status.dismissed));
    cleanup_close(&greeting->memory);
    if (is_request(greeting))
        door_reply(greeting->socket, false, 0, reason);
    else
        close(greeting->socket);
}

static void let_in(struct door *door, struct greeting *greeting)
{
    if (!is_request(greeting)) {
        door->events->greeted(door->context, greeting);
    } else if (greeting->hello.origin == WIRE_REQUEST_LIFELINE) {
        add_visitor(door, (struct visitor){.socket = greeting->memory, .is_lifeline = true});
        door_reply(greeting->socket, true, 0, "");
    } else {
        cleanup_close(&greeting->memory);
        greeting->memory = -1;
        door->events->requested(door->context, greeting);
    }
}

/* These two return whether the visitor is still to be waited for. */
static bool attend_lifeline(struct door *door, struct visitor *lifeline)
{
    for (int count = 0; count < CONNECTIONS_PER_LOOK; count++) {
        struct greeting parcel = {.socket = lifeline->socket, .memory = -1};
        ssize_t size = receive_hello(&parcel);

        if (size < 0 && errno == EAGAIN)
            break;
        if (size <= 0) {
            uv_close((uv_handle_t *)&lifeline->poll, free_visitor);
            close(lifeline->socket);
            return false;
        }
        add_visitor(door, (struct visitor){.socket = parcel.memory, .is_invited = true});
    }
    return true;
}

static bool attend(struct door *door, struct visitor *visitor)
{
    struct greeting greeting = {.socket = visitor->socket, .memory = -1};
    ssize_t size = receive_hello(&greeting);
    char reason[REASON_SIZE];

    if (size < 0 && errno == EAGAIN && timebase_now_ms() - visitor->since_ms < HELLO_PATIENCE_MS)
        return true;
    uv_close((uv_handle_t *)&visitor->poll, free_visitor);
    if (size <= 0)
        close(greeting.socket);
    else if (!check_hello(&greeting, (size_t)size, reason) || !check_user(door, visitor, reason))
        turn_away(door, &greeting, reason, door->events->refused);
    else if (!has_room_for(&greeting))
        turn_away(door, &greeting, HEADROOM_ADVICE, door->events->missed);
    else
        let_in(door, &greeting);
    return false;
}

void door_admit(struct door *door)
{
    size_t kept = 0;

    if (door->listener < 0)
        return;
    accept_all(door);
    /* Attending to one visitor may add others. */
    for (size_t index = 0; index < door->visitors.count; index++) {
        struct visitor *visitor = door->visitors.items[index];

        if ((visitor->is_lifeline ? attend_lifeline : attend)(door, visitor))
            door->visitors.items[kept++] = visitor;
    }
    door->visitors.count = kept;
}

bool door_is_expecting(const struct door *door)
{
    VECTOR_EACH (visitor, &door->visitors)
        if (!(*visitor)->is_lifeline)
            return true;
    return door->has_queue;
}
