#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/mutex.h"
#include "daemon/decode/source.h"

enum { FIRST_READ_SIZE = 1 << 12, LARGEST_READ_SIZE = 1 << 18, MAX_LATER_SOCKETS = 64 };

struct stream_source {
    struct source source;
    int socket; /* -1 between the program's closing it and its next connection */
    int wake_up;
    struct buffer received;
    size_t parsed;
    size_t read_size;
    pthread_mutex_t lock; /* held to send, to change `socket`, and for `later_sockets` */
    VECTOR(int) later_sockets;
};

/* Stops after the end of a flush, because the stamp that it carries is true only of the records before it. */
static enum source_result parse(struct stream_source *stream, struct rings *rings)
{
    for (;;) {
        struct cursor cursor = cursor_over(stream->received.items, stream->received.count);
        struct wire_stream_frame frame;
        struct wire_flush flush;

        cursor_take(&cursor, stream->parsed);
        const void *header = cursor_take(&cursor, sizeof frame);
        if (!header)
            return SOURCE_DRAINED;
        memcpy(&frame, header, sizeof frame);
        if (frame.words > WIRE_LARGE_WORDS)
            return SOURCE_CORRUPT;
        bool ends_flush = frame.ring == WIRE_STREAM_FRAME_END;
        size_t size = ends_flush ? sizeof flush : frame.words * sizeof(uint64_t);
        const void *contents = cursor_take(&cursor, size);
        if (!contents)
            return SOURCE_DRAINED;
        stream->parsed += sizeof frame + size;
        void *place = ends_flush ? (void *)&flush : rings_extend(rings, frame.ring, frame.words);
        if (!place)
            return SOURCE_CORRUPT;
        memcpy(place, contents, size);
        stream->source.is_mid_flush = !ends_flush;
        if (ends_flush) {
            stream->source.complete_until = flush.complete_until;
            stream->source.stacks_checked = flush.stacks_checked;
            stream->source.stacks_different = flush.stacks_different;
            return SOURCE_HAS_MORE;
        }
    }
}

static void move_to_later_socket(struct stream_source *stream)
{
    AUTO_LOCK(&stream->lock);
    cleanup_close(&stream->socket);
    stream->socket = -1;
    if (stream->later_sockets.count) {
        stream->socket = stream->later_sockets.items[0];
        memmove(stream->later_sockets.items, stream->later_sockets.items + 1,
                --stream->later_sockets.count * sizeof stream->socket);
    }
}

static bool has_later_socket(struct stream_source *stream)
{
    AUTO_LOCK(&stream->lock);
    return stream->later_sockets.count != 0;
}

/* Returns whether it is worth trying again at once. */
static bool receive(struct stream_source *stream)
{
    struct buffer *received = &stream->received;
    /* Ask this before the read. If there is a later socket, all of the old one's data has arrived by now. */
    bool replaced = has_later_socket(stream);

    received->count -= stream->parsed;
    if (stream->parsed)
        memmove(received->items, received->items + stream->parsed, received->count);
    stream->parsed = 0;
    size_t wanted = stream->read_size;
    VECTOR_RESERVE(received, received->count + wanted);
    ssize_t size =
        stream->socket < 0 ? 0 : recv(stream->socket, received->items + received->count, wanted, MSG_DONTWAIT);
    if (size > 0) {
        received->count += (size_t)size;
        if ((size_t)size == wanted && wanted < LARGEST_READ_SIZE)
            stream->read_size *= 2;
        return true;
    }
    if (size < 0 && errno == EAGAIN && !replaced)
        return false;
    /* Drop a partial frame. The tracer sends it again on the next socket, unless the process has died. */
    stream->source.is_mid_flush |= received->count != 0;
    received->count = 0;
    move_to_later_socket(stream);
    return stream->socket >= 0;
}

static enum source_result read_stream(struct source *source, struct rings *rings)
{
    struct stream_source *stream = (struct stream_source *)source;
    enum source_result result = parse(stream, rings);

    while (result == SOURCE_DRAINED && receive(stream))
        result = parse(stream, rings);
    return result;
}

static void wait_for_data(struct source *source, int timeout_ms)
{
    struct stream_source *stream = (struct stream_source *)source;
    struct pollfd watched[] = {{.fd = stream->wake_up, .events = POLLIN}, {.fd = stream->socket, .events = POLLIN}};
    eventfd_t count = 0;

    if (poll(watched, ARRAY_LENGTH(watched), timeout_ms) > 0 && watched[0].revents)
        eventfd_read(stream->wake_up, &count);
}

/* Returns the only socket that the tracer has not closed. Call it with the lock held. */
static int latest_socket(const struct stream_source *stream)
{
    size_t count = stream->later_sockets.count;

    return count ? stream->later_sockets.items[count - 1] : stream->socket;
}

/* The largest reply fits the socket's buffer, and the tracer reads each before it can ask for many more. */
static void reply(struct source *source, uint32_t request, const struct wire_patch *patches, size_t count)
{
    struct stream_source *stream = (struct stream_source *)source;
    struct wire_sync_reply header = {request, (uint32_t)count};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)patches, count * sizeof *patches}};

    AUTO_LOCK(&stream->lock);
    sendmsg(latest_socket(stream), &(struct msghdr){.msg_iov = parts, .msg_iovlen = ARRAY_LENGTH(parts)},
            MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void trim(struct source *source)
{
    struct stream_source *stream = (struct stream_source *)source;

    if (stream->received.count)
        return;
    VECTOR_FREE(&stream->received);
    stream->read_size = FIRST_READ_SIZE;
}

static bool has_unread(const struct source *source UNUSED)
{
    return false;
}

/* The tracer reads only while it waits, so unread heartbeats would fill the socket and keep replies out. */
static void beat(struct source *source)
{
    struct stream_source *stream = (struct stream_source *)source;
    struct wire_sync_reply heartbeat = {0};
    int unread = 0;

    AUTO_LOCK(&stream->lock);
    int socket = latest_socket(stream);
    if (ioctl(socket, SIOCOUTQ, &unread) == 0 && !unread)
        send(socket, &heartbeat, sizeof heartbeat, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void interrupt(struct source *source)
{
    eventfd_write(((struct stream_source *)source)->wake_up, 1);
}

static void destroy(struct source *source)
{
    struct stream_source *stream = (struct stream_source *)source;

    VECTOR_FREE_EACH(&stream->later_sockets, close);
    cleanup_close(&stream->socket);
    close(stream->wake_up);
    buffer_deinit(&stream->received);
    free(stream);
}

struct source *stream_source_create(int socket, struct error *error)
{
    static const struct source_methods methods = {read_stream, wait_for_data, reply,     trim,
                                                  has_unread,  beat,          interrupt, destroy};
    int wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (wake_up < 0) {
        error_set(error, "memtrackd cannot make an eventfd: %s", strerror(errno));
        close(socket);
        return NULL;
    }
    struct stream_source *stream = memory_allocate(1, sizeof *stream);
    stream->source.methods = &methods;
    stream->socket = socket;
    stream->wake_up = wake_up;
    stream->read_size = FIRST_READ_SIZE;
    pthread_mutex_init(&stream->lock, NULL);
    return &stream->source;
}

bool stream_source_resume(struct source *source, int socket)
{
    struct stream_source *stream = (struct stream_source *)source;

    pthread_mutex_lock(&stream->lock);
    bool has_room = stream->later_sockets.count < MAX_LATER_SOCKETS;
    if (has_room)
        *VECTOR_ADD(&stream->later_sockets) = socket;
    pthread_mutex_unlock(&stream->lock);
    interrupt(source);
    return has_room;
}
