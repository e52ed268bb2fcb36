/* The function that the injector calls; wire/injection.h has the steps. */
#include "wire/injection.h"

#include <string.h>
#include <sys/socket.h>

#include "tracer/cpu.h"
#include "tracer/entry/startup.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/session_control.h"
#include "tracer/modules/real_functions.h"
#include "tracer/patch/patches.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/kept_socket.h"
#include "tracer/transport/transport.h"

EXPORT enum wire_outcome memtrack_control(struct wire_injection *injection);

__asm__(WIRE_STUB_CODE);

/* Under the lock: the thread whose attach is prepared but not started, and the daemon's end of the socket pair. */
static long preparing_thread;
static struct kept_socket control_socket_end = {.descriptor = -1};

static void end_preparation(void)
{
    HOLD_LOCK;
    preparing_thread = 0;
    kept_socket_close(&control_socket_end);
}

static enum wire_outcome fail(struct wire_injection *injection, enum wire_outcome outcome)
{
    injection->error_number = errno;
    return outcome;
}

static bool is_recording(void)
{
    if (!forks_ensure_session())
        return false;
    /* With no control socket, as before Linux 5.6, a stream learns that its daemon has ended only by sending. */
    transport_check_in();
    transport_check_daemon();
    return session_is_running();
}

/* If an earlier injector was killed, the thread that it borrowed may not have undone that preparation yet. */
static bool begin_preparation(struct wire_injection *injection)
{
    HOLD_LOCK;
    end_preparation();
    patches_remove();
    int descriptor = connection_make_control_socket();
    if (descriptor < 0)
        return false;
    kept_socket_adopt(&control_socket_end, descriptor);
    injection->control_socket = control_socket_end.descriptor;
    preparing_thread = system_tid();
    return true;
}

static enum wire_outcome prepare(struct wire_injection *injection)
{
    real_resolve();
    if (!startup_set_up(injection->libunwind))
        return fail(injection, WIRE_NO_RESOURCES);
    if (is_recording())
        return WIRE_ALREADY_RECORDING;
    if (!begin_preparation(injection))
        return fail(injection, WIRE_NO_RESOURCES);
    for (size_t index = 0; index < injection->patch_count; index++)
        patches_build(&injection->patches[index]);
    return WIRE_DONE;
}

static enum wire_outcome start(struct wire_injection *injection)
{
    lock_take();
    kept_socket_close(&control_socket_end);
    lock_release();
    if (!injection->uses_control_socket)
        connection_cut_control_socket();
    session.address.sun_family = AF_UNIX;
    memcpy(session.address.sun_path, injection->socket_path, sizeof session.address.sun_path);
    session.transport = injection->transport;
    session.follows_children = injection->follows_children;
    session.rank = injection->rank;
    session.self_check = injection->self_check;
    session.sample_bytes = injection->sample_bytes;
    session.checks = injection->checks;
    session.scans_at_exit = injection->scans_at_exit;
    session.python = injection->python;
    memcpy(session.hooks, injection->hooks, sizeof session.hooks);
    session.clock = session_choose_clock();
    session_keep_command(injection->command, injection->command_size);
    if (!startup_begin(WIRE_ORIGIN_ATTACH, injection->patches, injection->patch_count))
        return fail(injection, WIRE_NO_DAEMON);
    end_preparation();
    transport_notify();
    return WIRE_DONE;
}

static enum wire_outcome abandon(void)
{
    HOLD_LOCK;
    if (preparing_thread == system_tid()) {
        end_preparation();
        session_stop();
    }
    return WIRE_DONE;
}

static enum wire_outcome stop(const char *socket_path)
{
    bool was_recording = forks_ensure_session();

    if (was_recording && *socket_path && strncmp(socket_path, session.address.sun_path, WIRE_SOCKET_PATH_SIZE) != 0)
        return WIRE_NOT_RECORDING;
    lock_take();
    record_number(WIRE_DETACH, 0);
    if (session_is_running())
        transport_notify();
    bool restored = session_stop();
    lock_release();
    if (!restored)
        return WIRE_CODE_NOT_RESTORED;
    return was_recording ? WIRE_DONE : WIRE_NOT_RECORDING;
}

enum wire_outcome memtrack_control(struct wire_injection *injection)
{
    if (injection->version != WIRE_VERSION)
        return WIRE_OTHER_VERSION;
    switch (injection->operation) {
    case WIRE_PREPARE:
        return prepare(injection);
    case WIRE_START:
        return start(injection);
    case WIRE_ABANDON:
        return abandon();
    default:
        return stop(injection->socket_path);
    }
}
