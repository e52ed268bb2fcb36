#include "tracer/transport/transport.h"

#include <poll.h>
#include <sys/resource.h>

#include "base/constants.h"
#include "tracer/session.h"
#include "tracer/system/lock.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/region_map.h"
#include "tracer/transport/stream.h"
#include "wire/futex.h"

enum {
    WAIT_SLICE_MS = 100,
    STREAM_SLICE_MS = 20, /* another thread may read the reply that this one polls for */
    WAIT_LIMIT_MS = 3 * MS_PER_MINUTE,
    SCAN_LIMIT_MS = 15 * MS_PER_MINUTE,
    PROBE_INTERVAL_MS = 1000,   /* each probe takes a place in the queue of a daemon that is stopped */
    CHECK_INTERVAL = 500000000, /* in stamps: 0.5 s of nanoseconds, and less of any TSC */
    MAX_MEMORIES_IN_FLIGHT = 256,
};

static bool (*stop)(void); /* see transport_open */
static _Atomic uint32_t latest_request;
static _Atomic bool was_found_silent;
static _Atomic uint32_t heartbeat_at_silence;

/* Creates the region's memfd, sealed so that it cannot shrink under the daemon's mapping. Returns -1 on failure. */
static int create_memory(void)
{
    struct rlimit limit = {0};

    /* Growing a memfd past this limit would raise SIGXFSZ. */
    if (system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) != 0 || limit.rlim_cur < sizeof(struct wire_region))
        return -1;
    int memory = (int)system_call(SYS_memfd_create, WIRE_REGION_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0 || (system_call(SYS_ftruncate, memory, sizeof(struct wire_region)) == 0 &&
                       system_call(SYS_fcntl, memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return memory;
    system_close(memory);
    return -1;
}

/* Descriptors pile up in the queue of a silent daemon. The kernel counts them for each user, and refuses to send one
 * more once they pass the sender's limit on open files, which would break every program that passes descriptors. So
 * this is sent under a lower limit, and fails while there is still room for the user's own. */
static bool greet_silent_daemon(int socket, enum wire_origin origin, int32_t parent_pid, int memory)
{
    struct rlimit limit = {0};

    if (system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) != 0)
        return false;
    rlim_t share = MIN(limit.rlim_cur / 4, MAX_MEMORIES_IN_FLIGHT);
    system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, &((struct rlimit){share, limit.rlim_max}), NULL);
    bool greeted = connection_greet(socket, origin, parent_pid, memory);
    system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return greeted;
}

static bool open_shared(int socket, enum wire_origin origin, int32_t parent_pid)
{
    int memory = create_memory();

    if (memory < 0)
        return false;
    bool opened = region_map_replace(memory);
    /* At an attach, other threads are running, and they would notice a lower limit. */
    if (opened && was_found_silent && origin != WIRE_ORIGIN_ATTACH)
        opened = greet_silent_daemon(socket, origin, parent_pid, memory);
    else if (opened)
        opened = connection_greet(socket, origin, parent_pid, memory);
    system_close(memory);
    return opened;
}

/* A stream keeps its socket open, so it must not use up the program's last free descriptor. */
static bool has_spare_descriptor(int socket)
{
    int spare = (int)system_call(SYS_fcntl, socket, F_DUPFD_CLOEXEC, 0);

    if (spare >= 0)
        system_close(spare);
    return spare >= 0;
}

bool transport_open(int socket, enum wire_origin origin, int32_t parent_pid, bool (*stop_session)(void))
{
    stop = stop_session;
    kept_socket_close(&stream_socket);
    latest_request = 0;
    heartbeat_at_silence = 0;
    was_found_silent = socket >= 0 && connection_is_marked_silent();
    /* After an attach, records check on the daemon, so that the patches are removed soon after it has gone. */
    atomic_store(&session.flush_stamp, session.attached ? 0 : UINT64_MAX);
    if (socket < 0) {
        KEEP_ERRNO;
        transport_close();
        return false;
    }
    if (session.transport == WIRE_TRANSPORT_SHARED && open_shared(socket, origin, parent_pid)) {
        system_close(socket);
        return true;
    }
    bool has_room = has_spare_descriptor(socket) && region_map_replace(-1);
    /* The daemon notices by itself that an expected program is missing. It learns of a forked child that cannot be
     * recorded only from a hello that names the shared transport and brings no memory. */
    session.transport = has_room ? WIRE_TRANSPORT_STREAM : WIRE_TRANSPORT_SHARED;
    bool greeted = (has_room || origin == WIRE_ORIGIN_FORK) && connection_greet(socket, origin, parent_pid, -1);
    if (!has_room || !greeted) {
        system_close(socket);
        return false;
    }
    stream_adopt(socket);
    return true;
}

void transport_close(void)
{
    kept_socket_close(&stream_socket);
    if (session.region)
        region_map_replace(-1);
}

static bool is_stream(void)
{
    return session.transport == WIRE_TRANSPORT_STREAM;
}

/* Time is added up in slices, so that a stretch in which the whole machine or container is frozen counts for little. */
struct wait {
    uint32_t generation;
    uint32_t heartbeat;
    uint64_t slice_start_ns;
    long limit_ms;
    long waited_ms;
    long silent_ms;
    long next_probe_ms; /* the value of `silent_ms` at which to check that the daemon exists */
};

static bool is_same_session(uint32_t generation)
{
    return generation >= GENERATION_FIRST && session_generation() == generation;
}

static void give_up(uint32_t generation)
{
    HOLD_LOCK;
    if (is_same_session(generation)) {
        atomic_store(&session.region->status.gave_up, 1);
        stop();
    }
}

static void check_daemon(uint32_t generation)
{
    HOLD_LOCK;
    if (is_same_session(generation) && (session.region->status.dismissed || connection_daemon_is_gone()))
        give_up(generation);
}

void transport_check_daemon(void)
{
    check_daemon(session_generation());
}

/* Returns how many sockets the stream has had. */
static uint32_t read_stream(uint32_t generation)
{
    HOLD_LOCK;
    if (is_same_session(generation) && !stream_receive())
        give_up(generation);
    return stream_socket_count;
}

static struct wait begin_wait(uint32_t generation, long limit_ms)
{
    /* Read the old heartbeats in the socket first, since they say nothing about the present. */
    if (is_stream())
        read_stream(generation);
    return (struct wait){.generation = generation,
                         .heartbeat = session.region->heartbeat,
                         .slice_start_ns = wire_monotonic_ns(),
                         .limit_ms = limit_ms};
}

static void note_silence(struct wait *wait)
{
    /* Another process's mark may be out of date, so it counts only if this process misses a heartbeat too. */
    bool is_marked = wait->silent_ms > WIRE_HEARTBEAT_MS && connection_is_marked_silent();

    if (wait->silent_ms >= wait->next_probe_ms) {
        wait->next_probe_ms = wait->silent_ms + PROBE_INTERVAL_MS;
        check_daemon(wait->generation);
    }
    if (!is_marked && wait->silent_ms < WIRE_SILENCE_MS)
        return;
    if (!is_marked)
        connection_mark_silent();
    heartbeat_at_silence = wait->heartbeat;
    was_found_silent = true;
}

/* Signals cut a sleep short, so the clock says when a slice is over. */
static void count_slice(struct wait *wait)
{
    uint64_t now_ns = wire_monotonic_ns();
    long slice_ms = (long)((now_ns - wait->slice_start_ns) / NS_PER_MS);
    uint32_t heartbeat = session.region->heartbeat;

    if (slice_ms < WAIT_SLICE_MS)
        return;
    slice_ms = MIN(slice_ms, 2L * WAIT_SLICE_MS);
    wait->slice_start_ns = now_ns;
    wait->waited_ms += slice_ms;
    if (heartbeat == wait->heartbeat) {
        wait->silent_ms += slice_ms;
        note_silence(wait);
        return;
    }
    wait->heartbeat = heartbeat;
    wait->silent_ms = 0;
    wait->next_probe_ms = 2L * WIRE_HEARTBEAT_MS;
}

static bool should_keep_waiting(struct wait *wait)
{
    count_slice(wait);
    if (session.region->status.dismissed || wait->waited_ms >= wait->limit_ms)
        give_up(wait->generation);
    bool is_silent = was_found_silent && session.region->heartbeat == heartbeat_at_silence;
    return is_same_session(wait->generation) && !is_silent;
}

/* If `*flush_number` is 0, this sets it to the flush that will include everything written so far. */
static enum stream_result send_stream(uint32_t generation, uint64_t *flush_number)
{
    HOLD_LOCK;
    if (!is_same_session(generation) || !is_stream())
        return STREAM_BROKEN;
    if (!*flush_number)
        *flush_number = stream_next_flush();
    enum stream_result result = stream_send(*flush_number);
    if (result == STREAM_BROKEN)
        give_up(generation);
    return result;
}

/* Returns whether all that the rings held has been sent. */
static bool flush_stream(uint32_t generation)
{
    uint64_t flush_number = 0;
    enum stream_result result = send_stream(generation, &flush_number);

    if (result != STREAM_FULL)
        return result == STREAM_SENT;
    struct wait wait = begin_wait(generation, WAIT_LIMIT_MS);
    while (result == STREAM_FULL && should_keep_waiting(&wait)) {
        connection_wait(stream_socket.descriptor, POLLIN | POLLOUT, STREAM_SLICE_MS);
        read_stream(generation);
        result = send_stream(generation, &flush_number);
    }
    return result == STREAM_SENT;
}

void transport_check_in(void)
{
    KEEP_ERRNO;

    if (is_stream()) {
        if (stream_flushes_early)
            flush_stream(session_generation());
        else
            send_stream(session_generation(), &(uint64_t){0});
        return;
    }
    HOLD_LOCK;
    if (session_is_running())
        atomic_store(&session.flush_stamp, wire_complete_until(session.region, session.clock) + CHECK_INTERVAL);
    transport_check_daemon();
}

void transport_notify(void)
{
    KEEP_ERRNO;

    if (is_stream()) {
        flush_stream(session_generation());
        return;
    }
    atomic_fetch_add(&session.region->doorbell, 1);
    if (atomic_load(&session.region->sleeping))
        wire_futex_wake(&session.region->doorbell);
}

static bool has_reached(uint32_t counter, uint32_t position)
{
    return (int32_t)(counter - position) >= 0;
}

static bool wait_for_tail(uint32_t generation, struct wire_ring *ring, uint32_t position)
{
    struct wait wait = begin_wait(generation, WAIT_LIMIT_MS);

    while (is_same_session(generation)) {
        atomic_store(&ring->waiting, 1);
        uint32_t tail = atomic_load(&ring->tail);
        if (has_reached(tail, position))
            return true;
        if (!should_keep_waiting(&wait))
            break;
        transport_notify();
        wire_futex_wait(&ring->tail, tail, WAIT_SLICE_MS);
    }
    return false;
}

bool transport_wait_for_room(struct wire_ring *ring, uint32_t position)
{
    KEEP_ERRNO;
    uint32_t generation = session_generation();

    /* A thread that slept through a detach and an attach has a ring of a retired region, which nobody reads. */
    if ((uintptr_t)ring - (uintptr_t)session.region >= WIRE_HEADER_BYTES)
        return false;
    bool has_room = is_stream() ? flush_stream(generation) : wait_for_tail(generation, ring, position);
    if (!has_room)
        give_up(generation);
    return has_room;
}

static bool wait_for_reply(uint32_t request, long limit_ms)
{
    KEEP_ERRNO;
    uint32_t generation = session_generation();
    _Atomic uint32_t *replied = &session.region->replied;

    bool may_come = true;
    if (is_stream())
        may_come = flush_stream(generation);
    else
        transport_notify();
    uint32_t socket_count = stream_socket_count;
    struct wait wait = begin_wait(generation, limit_ms);
    for (;;) {
        uint32_t reply = atomic_load(replied);

        if (has_reached(reply, request))
            return true;
        if (!may_come || !should_keep_waiting(&wait))
            return false;
        if (is_stream()) {
            connection_wait(stream_socket.descriptor, POLLIN, STREAM_SLICE_MS);
            may_come = read_stream(generation) == socket_count;
        } else {
            wire_futex_wait(replied, reply, WAIT_SLICE_MS);
        }
    }
}

bool transport_wait_for_reply(uint32_t request)
{
    latest_request = request;
    bool is_replied = wait_for_reply(request, WAIT_LIMIT_MS);
    atomic_compare_exchange_strong(&latest_request, &request, 0);
    return is_replied;
}

void transport_wait_for_latest_reply(void)
{
    uint32_t request = latest_request;

    if (request)
        wait_for_reply(request, WAIT_LIMIT_MS);
}

void transport_wait_for_scan(uint32_t request)
{
    wait_for_reply(request, SCAN_LIMIT_MS);
}

void transport_flush_early(bool flush_early)
{
    if (!is_stream())
        return;
    HOLD_LOCK;
    stream_flush_early(flush_early);
}
