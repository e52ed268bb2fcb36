#include "tracer/stream.h"

#include <poll.h>

#include "tracer/connection.h"
#include "tracer/kept_socket.h"
#include "tracer/session.h"

enum { FLUSH_INTERVAL = 200000000 /* in stamps: 0.2 s of nanoseconds, and less of any TSC */ };

static struct kept_socket stream = {.descriptor = -1};
static bool hurried;
static uint32_t patches_received;

void stream_adopt(int socket)
{
    kept_socket_adopt(&stream, socket);
    hurried = false;
    atomic_store(&session.flush_stamp, 0);
}

void stream_close(void)
{
    kept_socket_close(&stream);
}

static bool reconnect(void)
{
    int socket = connection_open();

    if (socket < 0)
        return false;
    kept_socket_adopt(&stream, socket);
    return connection_greet(stream.descriptor, WIRE_ORIGIN_RESUME, 0, -1);
}

static bool send_lane(uint32_t index)
{
    struct wire_lane *lane = &session.region->lanes[index];
    const uint64_t *ring = wire_ring(session.region, index);
    uint32_t size = wire_ring_size(index);
    uint32_t head = atomic_load_explicit(&lane->head, memory_order_acquire);
    uint32_t tail = atomic_load_explicit(&lane->tail, memory_order_relaxed);
    struct wire_parcel parcel = {index, head - tail};
    uint32_t start = tail & (size - 1);
    uint32_t before_wrap = parcel.words < size - start ? parcel.words : size - start;

    if (!parcel.words)
        return true;
    if (parcel.words > size || !connection_send(stream.descriptor, &parcel, sizeof parcel) ||
        !connection_send(stream.descriptor, ring + start, before_wrap * sizeof *ring) ||
        !connection_send(stream.descriptor, ring, (parcel.words - before_wrap) * sizeof *ring))
        return false;
    atomic_store_explicit(&lane->tail, head, memory_order_release);
    return true;
}

bool stream_flush(void)
{
    struct wire_region *region = session.region;
    struct {
        struct wire_parcel parcel;
        struct wire_flush flush;
    } end = {{.lane = WIRE_PARCEL_END}, {.horizon = wire_horizon(region, session.clock)}};

    if (!kept_socket_is_ours(&stream) && !reconnect())
        return false;
    for (uint32_t index = 0; index < atomic_load(&region->lanes_used) && index < WIRE_LANES; index++)
        if (!send_lane(index))
            return false;
    end.flush.stacks_checked = atomic_load(&region->status.stacks_checked);
    end.flush.stacks_different = atomic_load(&region->status.stacks_different);
    atomic_store(&session.flush_stamp, hurried ? 0 : end.flush.horizon + FLUSH_INTERVAL);
    return connection_send(stream.descriptor, &end, sizeof end);
}

void stream_read_answer(void)
{
    struct wire_answer answer;

    if (!kept_socket_is_ours(&stream) || !connection_wait(stream.descriptor, POLLIN))
        return;
    bool whole = connection_receive(stream.descriptor, &answer, sizeof answer);
    for (uint32_t index = 0; whole && index < answer.patch_count; index++)
        whole = connection_receive(stream.descriptor, &session.region->patches[patches_received++ % WIRE_MAX_PATCHES],
                                   sizeof(struct wire_patch));
    session.region->heartbeat++;
    if (whole)
        atomic_store(&session.region->answered, answer.question);
    else
        session_give_up();
}

void stream_hurry(bool hurry)
{
    hurried = hurry;
    atomic_store(&session.flush_stamp, 0);
}
