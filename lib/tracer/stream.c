#include "tracer/stream.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tracer/connection.h"
#include "tracer/session.h"

enum {
    FLUSH_INTERVAL = 200000000, /* in stamps: 0.2 s of nanoseconds, and less of any TSC */
    HIGH_DESCRIPTOR = 1000,     /* out of the way of programs that count on getting the lowest number */
    DESCRIPTOR_MARGIN = 8,
    ANSWERS_PER_READ = 16,
};

static int stream = -1;
static struct stat identity;
static bool hurried;

static bool is_ours(void)
{
    struct stat status;

    return stream >= 0 && system_stat(stream, "", &status) && status.st_dev == identity.st_dev &&
           status.st_ino == identity.st_ino;
}

static void keep(int socket)
{
    struct rlimit limit = {0};

    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    long lowest = limit.rlim_cur > HIGH_DESCRIPTOR + DESCRIPTOR_MARGIN ? HIGH_DESCRIPTOR
                                                                       : (long)limit.rlim_cur - DESCRIPTOR_MARGIN;
    stream = (int)syscall(SYS_fcntl, socket, F_DUPFD_CLOEXEC, lowest);
    if (stream >= 0)
        system_close(socket);
    else
        stream = socket;
    system_stat(stream, "", &identity);
}

void stream_adopt(int socket)
{
    keep(socket);
    hurried = false;
    atomic_store(&session.flush_stamp, 0);
}

void stream_close(void)
{
    if (is_ours())
        system_close(stream);
    stream = -1;
}

static bool reconnect(void)
{
    int socket = connection_open();

    if (socket < 0)
        return false;
    keep(socket);
    return connection_greet(stream, WIRE_ORIGIN_RESUME, 0, -1);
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
    if (parcel.words > size || !connection_send(stream, &parcel, sizeof parcel) ||
        !connection_send(stream, ring + start, before_wrap * sizeof *ring) ||
        !connection_send(stream, ring, (parcel.words - before_wrap) * sizeof *ring))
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

    if (!is_ours() && !reconnect())
        return false;
    for (uint32_t index = 0; index < atomic_load(&region->lanes_used) && index < WIRE_LANES; index++)
        if (!send_lane(index))
            return false;
    end.flush.stacks_checked = atomic_load(&region->status.stacks_checked);
    end.flush.stacks_different = atomic_load(&region->status.stacks_different);
    atomic_store(&session.flush_stamp, hurried ? 0 : end.flush.horizon + FLUSH_INTERVAL);
    return connection_send(stream, &end, sizeof end);
}

void stream_read_answers(void)
{
    uint32_t answers[ANSWERS_PER_READ];

    if (!is_ours() || !connection_wait(stream, POLLIN))
        return;
    long size = syscall(SYS_recvfrom, stream, answers, sizeof answers, MSG_DONTWAIT, NULL, NULL);
    if (size >= (long)sizeof answers[0])
        atomic_store(&session.region->answered, answers[(size_t)size / sizeof answers[0] - 1]);
}

void stream_hurry(bool hurry)
{
    hurried = hurry;
    atomic_store(&session.flush_stamp, 0);
}
