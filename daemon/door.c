#include "daemon/door.h"

#include <errno.h>
#include <stdio.h>

#include "daemon/timebase.h"

enum { HELLO_PATIENCE_MS = 30000, MAX_DESCRIPTORS = 8, REASON_SIZE = 200 };

struct visitor {
    uv_poll_t poll;
    int socket;
    int64_t since_ms;
};

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct door *door = poll->data;

    (void)status;
    (void)events;
    door->events->knocked(door->context);
}

void door_open(struct door *door, uv_loop_t *loop, int listener, const struct door_events *events, void *context)
{
    *door = (struct door){.poll.data = door, .listener = listener, .events = events, .context = context};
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
}

static void accept_all(struct door *door)
{
    for (int socket; (socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct visitor *visitor = memory_allocate(1, sizeof *visitor);

        *visitor = (struct visitor){.poll.data = door, .socket = socket, .since_ms = timebase_now_ms()};
        uv_poll_init(door->poll.loop, &visitor->poll, socket);
        uv_poll_start(&visitor->poll, UV_READABLE, on_readable);
        *VECTOR_ADD(&door->visitors) = visitor;
    }
    /* Out of descriptors, the listener would stay readable and spin the loop; the next call tries again. */
    if (errno == EMFILE || errno == ENFILE)
        uv_poll_stop(&door->poll);
    else if (!uv_is_active((uv_handle_t *)&door->poll))
        uv_poll_start(&door->poll, UV_READABLE, on_readable);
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

/* Returns whether the visitor is still to be waited for. */
static bool attend(struct door *door, struct visitor *visitor)
{
    struct greeting greeting = {.socket = visitor->socket, .memory = -1};
    ssize_t size = receive_hello(&greeting);
    char reason[REASON_SIZE];

    if (size < 0 && errno == EAGAIN && timebase_now_ms() - visitor->since_ms < HELLO_PATIENCE_MS)
        return true;
    uv_close((uv_handle_t *)&visitor->poll, free_visitor);
    if (size > 0 && check_hello(&greeting, (size_t)size, reason)) {
        door->events->greeted(door->context, &greeting);
        return false;
    }
    if (size > 0)
        door->events->refused(door->context, greeting.peer.pid, reason);
    cleanup_close(&greeting.memory);
    close(greeting.socket);
    return false;
}

void door_admit(struct door *door)
{
    size_t kept = 0;

    if (door->listener < 0)
        return;
    accept_all(door);
    VECTOR_EACH (visitor, &door->visitors)
        if (attend(door, *visitor))
            door->visitors.items[kept++] = *visitor;
    door->visitors.count = kept;
}

bool door_is_expecting(const struct door *door)
{
    return door->visitors.count;
}
