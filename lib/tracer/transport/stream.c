#include "tracer/transport/stream.h"

#include <sys/socket.h>

#include "tracer/session.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/region_map.h"

enum { FLUSH_INTERVAL = 200000000 /* in stamps: 0.2 s of nanoseconds, and less of any TSC */ };

struct flush {
    bool has_begun;
    uint64_t complete_until;
    uint32_t next_ring;
    bool has_frame; /* the next fields describe the frame that is being sent */
    struct wire_stream_frame frame;
    struct wire_flush end;
    size_t bytes_sent;
};

struct incoming_reply {
    struct wire_sync_reply header;
    size_t bytes_received; /* of the header and its patches */
};

struct kept_socket stream_socket = {.descriptor = -1};
uint32_t stream_socket_count;
bool stream_flushes_early;
static struct flush flush;
static uint64_t flushes_sent;
static struct incoming_reply incoming;
static uint32_t patches_received;

/* The daemon drops a partial frame along with its socket, so that frame is sent again from its start. */
static void use_socket(int socket)
{
    kept_socket_adopt(&stream_socket, socket);
    stream_socket_count++;
    flush.bytes_sent = 0;
    incoming = (struct incoming_reply){0};
}

void stream_adopt(int socket)
{
    flush = (struct flush){0};
    use_socket(socket);
    stream_flush_early(false);
}

static bool ensure_socket(void)
{
    if (kept_socket_is_ours(&stream_socket))
        return true;
    /* If a sandbox forbids checking descriptors, each new socket would seem lost too, so none is opened. */
    int socket = kept_socket_can_be_checked(&stream_socket) ? connection_open() : -1;
    if (socket < 0)
        return false;
    use_socket(socket);
    return connection_greet(stream_socket.descriptor, WIRE_ORIGIN_RESUME, 0, -1);
}

/* The next frame is the contents of the next ring that has records, or else the end of the flush. */
static void choose_frame(void)
{
    struct wire_region *region = session.region;

    flush.has_frame = true;
    flush.bytes_sent = 0;
    while (flush.next_ring < atomic_load(&region->rings_used) && flush.next_ring < WIRE_RINGS) {
        uint32_t index = flush.next_ring++;
        uint32_t head = atomic_load_explicit(&region->rings[index].head, memory_order_acquire);
        uint32_t tail = atomic_load_explicit(&region->rings[index].tail, memory_order_relaxed);

        flush.frame = (struct wire_stream_frame){index, head - tail};
        if (flush.frame.words)
            return;
    }
    flush.frame = (struct wire_stream_frame){.ring = WIRE_STREAM_FRAME_END};
    flush.end =
        (struct wire_flush){flush.complete_until, region->status.stacks_checked, region->status.stacks_different};
}

/* Sends what is left of the parts after their first `flush.bytes_sent` bytes. */
static enum stream_result send_parts(struct iovec *parts, size_t count)
{
    for (size_t skipped = flush.bytes_sent;;) {
        for (; count && skipped >= parts->iov_len; parts++, count--)
            skipped -= parts->iov_len;
        if (!count)
            return STREAM_SENT;
        parts->iov_base = (char *)parts->iov_base + skipped;
        parts->iov_len -= skipped;
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
        long size = system_call(SYS_sendmsg, stream_socket.descriptor, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size <= 0)
            return size < 0 && errno == EAGAIN ? STREAM_FULL : STREAM_BROKEN;
        skipped = (size_t)size;
        flush.bytes_sent += skipped;
    }
}

static enum stream_result send_ring(void)
{
    struct wire_ring *ring = &session.region->rings[flush.frame.ring];
    uint64_t *buffer = region_map_buffer(flush.frame.ring);
    uint32_t size = wire_ring_size(flush.frame.ring);
    uint32_t words = flush.frame.words;
    uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    uint32_t start = tail & (size - 1);
    uint32_t before_wrap = MIN(words, size - start);
    struct iovec parts[] = {{&flush.frame, sizeof flush.frame},
                            {buffer + start, before_wrap * sizeof *buffer},
                            {buffer, (words - before_wrap) * sizeof *buffer}};

    if (words > size)
        return STREAM_BROKEN;
    enum stream_result result = send_parts(parts, ARRAY_LENGTH(parts));
    if (result == STREAM_SENT) {
        atomic_store_explicit(&ring->tail, tail + words, memory_order_release);
        flush.has_frame = false;
    }
    return result;
}

static enum stream_result send_end(void)
{
    struct iovec parts[] = {{&flush.frame, sizeof flush.frame}, {&flush.end, sizeof flush.end}};
    enum stream_result result = send_parts(parts, ARRAY_LENGTH(parts));

    if (result == STREAM_SENT) {
        flush = (struct flush){0};
        flushes_sent++;
    }
    return result;
}

uint64_t stream_next_flush(void)
{
    return flushes_sent + (flush.has_begun ? 2 : 1);
}

enum stream_result stream_send(uint64_t flush_number)
{
    enum stream_result result = ensure_socket() ? STREAM_SENT : STREAM_BROKEN;

    atomic_store(&session.flush_stamp,
                 stream_flushes_early ? 0 : wire_complete_until(session.region, session.clock) + FLUSH_INTERVAL);
    while (result == STREAM_SENT && flushes_sent < flush_number) {
        if (!flush.has_begun)
            flush =
                (struct flush){.has_begun = true, .complete_until = wire_complete_until(session.region, session.clock)};
        if (!flush.has_frame)
            choose_frame();
        result = flush.frame.ring == WIRE_STREAM_FRAME_END ? send_end() : send_ring();
    }
    return result;
}

/* Returns where the next bytes of the incoming reply go. The result is empty once the reply is complete. */
static struct iovec next_part(void)
{
    if (incoming.bytes_received < sizeof incoming.header)
        return (struct iovec){(char *)&incoming.header + incoming.bytes_received,
                              sizeof incoming.header - incoming.bytes_received};
    size_t index = (incoming.bytes_received - sizeof incoming.header) / sizeof(struct wire_patch);
    size_t offset = (incoming.bytes_received - sizeof incoming.header) % sizeof(struct wire_patch);
    if (index == incoming.header.patch_count)
        return (struct iovec){0};
    struct wire_patch *patch = &session.region->patches[(patches_received + index) % WIRE_MAX_PATCHES];
    return (struct iovec){(char *)patch + offset, sizeof *patch - offset};
}

static void finish_reply(void)
{
    patches_received += incoming.header.patch_count;
    session.region->heartbeat++;
    if (incoming.header.request)
        atomic_store(&session.region->replied, incoming.header.request);
    incoming = (struct incoming_reply){0};
}

bool stream_receive(void)
{
    if (!ensure_socket())
        return false;
    for (;;) {
        struct iovec part = next_part();

        if (!part.iov_len) {
            finish_reply();
            continue;
        }
        long size = system_call(SYS_recvfrom, stream_socket.descriptor, part.iov_base, part.iov_len, MSG_DONTWAIT);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        incoming.bytes_received += (size_t)size;
    }
}

void stream_flush_early(bool flush_early)
{
    stream_flushes_early = flush_early;
    atomic_store(&session.flush_stamp, 0);
}
