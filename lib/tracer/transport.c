#include "tracer/transport.h"

#include <sys/resource.h>

#include "tracer/connection.h"
#include "tracer/lock.h"
#include "tracer/session.h"
#include "tracer/stream.h"
#include "wire/futex.h"

enum { ANSWER_TIMEOUT_MS = 2000, NS_PER_MS = 1000000 };

/* The daemon maps the memory, so it must not be able to shrink under it. Returns -1 on failure. */
static int create_memory(void)
{
    struct rlimit limit = {0};

    /* Growing a memfd past this limit would raise SIGXFSZ. */
    if (syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) != 0 || limit.rlim_cur < sizeof(struct wire_region))
        return -1;
    int memory = (int)syscall(SYS_memfd_create, "memtrack", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0 || (syscall(SYS_ftruncate, memory, sizeof(struct wire_region)) == 0 &&
                       syscall(SYS_fcntl, memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return memory;
    system_close(memory);
    return -1;
}

/* A child's region goes over its parent's: a fork from a signal handler may return into a half-written record. */
static bool map_region(int memory)
{
    int flags = memory >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    struct wire_region *region = system_map_file(session.region, sizeof *region, PROT_READ | PROT_WRITE,
                                                 flags | (session.region ? MAP_FIXED : 0), memory, 0);

    if (!region)
        return false;
    syscall(SYS_madvise, region, sizeof *region, MADV_DONTDUMP);
    syscall(SYS_madvise, region, sizeof *region, MADV_NOHUGEPAGE);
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

bool transport_open(int socket, enum wire_origin origin, int32_t parent_pid)
{
    stream_close();
    atomic_store(&session.flush_stamp, UINT64_MAX);
    if (socket < 0) {
        if (session.region)
            map_region(-1);
        return false;
    }
    if (session.transport == WIRE_TRANSPORT_SHARED && open_shared(socket, origin, parent_pid)) {
        system_close(socket);
        return true;
    }
    session.transport = WIRE_TRANSPORT_STREAM;
    if (!map_region(-1) || !connection_greet(socket, origin, parent_pid, -1)) {
        system_close(socket);
        return false;
    }
    stream_adopt(socket);
    return true;
}

static bool is_running(void)
{
    return session_generation() >= GENERATION_FIRST;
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
    if (is_running() && !stream_flush()) {
        session_give_up();
        stream_close();
    }
    lock_release();
}

static bool has_reached(uint32_t counter, uint32_t position)
{
    return (int32_t)(counter - position) >= 0;
}

bool transport_wait_for_room(struct wire_lane *lane, uint32_t position)
{
    KEEP_ERRNO;
    uint32_t generation = session_generation();
    uint32_t heartbeat = atomic_load(&session.region->heartbeat);
    uint64_t slice_start = wire_monotonic_ns();
    int silence = 0;

    while (is_running() && session_generation() == generation) {
        atomic_store(&lane->waiting, 1);
        uint32_t tail = atomic_load(&lane->tail);
        if (has_reached(tail, position))
            return true;
        transport_notify();
        wire_futex_wait(&lane->tail, tail, WAIT_SLICE_MS);
        /* Signals cut a wait short, so the clock says when a slice is over. */
        if (wire_monotonic_ns() - slice_start < (uint64_t)WAIT_SLICE_MS * NS_PER_MS)
            continue;
        slice_start = wire_monotonic_ns();
        uint32_t latest = atomic_load(&session.region->heartbeat);
        silence = latest == heartbeat ? silence + 1 : 0;
        heartbeat = latest;
        if (silence >= SILENCE_SLICES || session.region->status.dismissed || (silence && connection_daemon_is_gone()))
            session_give_up();
    }
    return false;
}

void transport_wait_for_answer(uint32_t question)
{
    KEEP_ERRNO;
    static _Atomic uint32_t ignored_question;
    uint64_t start = wire_monotonic_ns();
    _Atomic uint32_t *answered = &session.region->answered;

    transport_notify();
    /* Do not wait again for a daemon that has yet to catch up with the last wait. */
    if (session.region->status.dismissed || (ignored_question && !has_reached(atomic_load(answered), ignored_question)))
        return;
    ignored_question = 0;
    for (uint32_t answer; is_running() && !has_reached(answer = atomic_load(answered), question);) {
        if (wire_monotonic_ns() - start > (uint64_t)ANSWER_TIMEOUT_MS * NS_PER_MS) {
            ignored_question = question;
            return;
        }
        if (session.transport == WIRE_TRANSPORT_SHARED) {
            wire_futex_wait(answered, answer, WAIT_SLICE_MS);
        } else {
            lock_take();
            stream_read_answers();
            lock_release();
        }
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
