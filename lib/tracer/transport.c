#include "tracer/transport.h"

#include <sys/resource.h>

#include "tracer/connection.h"
#include "tracer/lock.h"
#include "tracer/session.h"
#include "tracer/stream.h"
#include "wire/futex.h"

enum {
    ANSWER_TIMEOUT_MS = 2000,
    NS_PER_MS = 1000000,
    CHECK_INTERVAL = 500000000, /* in stamps: 0.5 s of nanoseconds, and less of any TSC */
};

static _Atomic uint32_t ignored_question;
static bool region_is_retired;

/* The daemon maps the memory, so it must not be able to shrink under it. Returns -1 on failure. */
static int create_memory(void)
{
    struct rlimit limit = {0};

    /* Growing a memfd past this limit would raise SIGXFSZ. */
    if (system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) != 0 || limit.rlim_cur < sizeof(struct wire_region))
        return -1;
    int memory = (int)system_call(SYS_memfd_create, "memtrack", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0 || (system_call(SYS_ftruncate, memory, sizeof(struct wire_region)) == 0 &&
                       system_call(SYS_fcntl, memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return memory;
    system_close(memory);
    return -1;
}

/* A child's region goes over its parent's: a fork from a signal handler may return into a half-written record. */
static bool map_region(int memory)
{
    int flags = memory >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    struct wire_region *place = region_is_retired ? NULL : session.region;
    struct wire_region *region =
        system_map_file(place, sizeof *region, PROT_READ | PROT_WRITE, flags | (place ? MAP_FIXED : 0), memory, 0);

    if (!region)
        return false;
    system_own(region, sizeof *region);
    region_is_retired = false;
    system_call(SYS_madvise, region, sizeof *region, MADV_DONTDUMP);
    system_call(SYS_madvise, region, sizeof *region, MADV_NOHUGEPAGE);
    atomic_store(&region->lanes_used, WIRE_COMMON_LANE + 1);
    session.region = region;
    return true;
}

static bool open_shared(int socket, enum wire_origin origin, int32_t parent_pid)
{
    int memory = create_memory();

    if (memory < 0)
        return false;
    bool opened = map_region(memory) && connection_greet(socket, origin, parent_pid, memory);
    system_close(memory);
    return opened;
}

/* A stream must not keep the program's last one. */
static bool has_spare_descriptor(int socket)
{
    int spare = (int)system_call(SYS_fcntl, socket, F_DUPFD_CLOEXEC, 0);

    if (spare >= 0)
        system_close(spare);
    return spare >= 0;
}

bool transport_open(int socket, enum wire_origin origin, int32_t parent_pid)
{
    stream_close();
    ignored_question = 0;
    /* Patches are to come out soon after the daemon has gone, even if the buffers never fill. */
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
    bool has_room = has_spare_descriptor(socket) && map_region(-1);
    /* The daemon misses a program that it expected, but learns of a forked child only from an empty-handed hello. */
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
    stream_close();
    if (session.region)
        map_region(-1);
}

void transport_retire_region(bool in_use)
{
    if (in_use)
        region_is_retired = true;
}

bool transport_daemon_has_left(void)
{
    return session.region->status.dismissed || connection_daemon_is_gone();
}

void transport_check_in(void)
{
    if (session.transport == WIRE_TRANSPORT_STREAM) {
        transport_notify();
        return;
    }
    KEEP_ERRNO;
    lock_take();
    if (session_is_running()) {
        atomic_store(&session.flush_stamp, wire_horizon(session.region, session.clock) + CHECK_INTERVAL);
        if (transport_daemon_has_left())
            session_give_up();
    }
    lock_release();
}

void transport_notify(void)
{
    KEEP_ERRNO;

    if (session.transport == WIRE_TRANSPORT_SHARED) {
        atomic_fetch_add(&session.region->doorbell, 1);
        if (atomic_load(&session.region->sleeping))
            wire_futex_wake(&session.region->doorbell);
        return;
    }
    lock_take();
    if (session_is_running() && session.transport == WIRE_TRANSPORT_STREAM && !stream_flush())
        session_give_up();
    lock_release();
}

static bool has_reached(uint32_t counter, uint32_t position)
{
    return (int32_t)(counter - position) >= 0;
}

struct patience {
    uint32_t heartbeat;
    int silence;
    uint64_t slice_start;
};

static struct patience begin_waiting(void)
{
    return (struct patience){.heartbeat = session.region->heartbeat, .slice_start = wire_monotonic_ns()};
}

/* Returns whether the session goes on. */
static bool stop_if_daemon_has_left(void)
{
    lock_take();
    if (session_is_running() && transport_daemon_has_left())
        session_give_up();
    lock_release();
    return session_is_running();
}

/* Signals cut a wait short, so the clock says when a slice is over. */
static bool go_on_waiting(struct patience *patience)
{
    if (wire_monotonic_ns() - patience->slice_start < (uint64_t)WAIT_SLICE_MS * NS_PER_MS)
        return true;
    int silence = session.region->heartbeat == patience->heartbeat ? patience->silence + 1 : 0;
    *patience = begin_waiting();
    patience->silence = silence;
    lock_take();
    bool goes_on = !silence || (silence < SILENCE_SLICES && !transport_daemon_has_left());
    lock_release();
    return goes_on;
}

bool transport_wait_for_room(struct wire_lane *lane, uint32_t position)
{
    KEEP_ERRNO;
    uint32_t generation = session_generation();
    struct patience patience = begin_waiting();

    /* A thread that slept through a detach and an attach has a lane of a retired region, which nobody reads. */
    if ((uintptr_t)lane - (uintptr_t)session.region >= sizeof *session.region)
        return false;
    while (session_is_running() && session_generation() == generation) {
        atomic_store(&lane->waiting, 1);
        uint32_t tail = atomic_load(&lane->tail);
        if (has_reached(tail, position))
            return true;
        transport_notify();
        wire_futex_wait(&lane->tail, tail, WAIT_SLICE_MS);
        if (go_on_waiting(&patience))
            continue;
        lock_take();
        if (session_generation() == generation)
            session_give_up();
        lock_release();
    }
    return false;
}

/* For one slice at most. */
static void await_answer(uint32_t last)
{
    if (session.transport == WIRE_TRANSPORT_SHARED) {
        wire_futex_wait(&session.region->answered, last, WAIT_SLICE_MS);
        return;
    }
    lock_take();
    stream_read_answer();
    lock_release();
}

bool transport_wait_for_answer(uint32_t question)
{
    KEEP_ERRNO;
    uint64_t start = wire_monotonic_ns();
    uint64_t next_check = start + (uint64_t)WAIT_SLICE_MS * NS_PER_MS;
    _Atomic uint32_t *answered = &session.region->answered;

    transport_notify();
    for (uint32_t answer; !has_reached(answer = atomic_load(answered), question);) {
        /* Do not wait long again for a daemon that has yet to catch up with the last wait. */
        bool behind = ignored_question && !has_reached(answer, ignored_question);

        if (!session_is_running() || session.region->status.dismissed ||
            (behind && session.transport == WIRE_TRANSPORT_SHARED))
            return false;
        if (wire_monotonic_ns() - start > (uint64_t)(behind ? WAIT_SLICE_MS / 2 : ANSWER_TIMEOUT_MS) * NS_PER_MS) {
            ignored_question = behind ? ignored_question : question;
            return false;
        }
        await_answer(answer);
        if (wire_monotonic_ns() > next_check) {
            next_check = wire_monotonic_ns() + (uint64_t)WAIT_SLICE_MS * NS_PER_MS;
            if (!has_reached(atomic_load(answered), question) && !stop_if_daemon_has_left())
                return false;
        }
    }
    return true;
}

void transport_wait_for_scan(uint32_t question)
{
    uint32_t generation = session_generation();
    struct wire_region *region = session.region;
    struct patience patience = begin_waiting();

    transport_notify();
    for (uint32_t answer; !has_reached(answer = region->answered, question) && session_generation() == generation;) {
        await_answer(answer);
        if (!go_on_waiting(&patience))
            return;
    }
}

void transport_hurry(bool hurry)
{
    if (session.transport != WIRE_TRANSPORT_STREAM)
        return;
    lock_take();
    stream_hurry(hurry);
    lock_release();
}
