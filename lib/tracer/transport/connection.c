#include "tracer/transport/connection.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/constants.h"
#include "tracer/session.h"
#include "tracer/transport/kept_socket.h"
#include "wire/message.h"

static struct kept_socket control_socket = {.descriptor = -1};
static pid_t daemon_pid; /* the daemon that was greeted; 0 if its pid is not known */
/* A wait for room in the queue has failed since the last connection. Not every process may mark the socket's file. */
static _Atomic bool queue_is_stuck;

int connection_make_control_socket(void)
{
    int pair[2] = {-1, -1};

    connection_cut_control_socket();
    if (system_call(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    kept_socket_adopt(&control_socket, pair[0]);
    return pair[1];
}

void connection_cut_control_socket(void)
{
    kept_socket_close(&control_socket);
}

static int close_after_failure(int descriptor)
{
    KEEP_ERRNO;

    system_close(descriptor);
    return -1;
}

void connection_wait(int socket, short events, long timeout_ms)
{
    struct pollfd watched = {.fd = socket, .events = events};
    struct timespec timeout = {timeout_ms / MS_PER_SECOND, timeout_ms % MS_PER_SECOND * NS_PER_MS};

    system_call(SYS_ppoll, &watched, 1, &timeout, NULL, 0);
}

void connection_mark_silent(void)
{
    struct stat status = {0};

    if (system_stat(AT_FDCWD, session.address.sun_path, &status) && S_ISSOCK(status.st_mode))
        system_call(SYS_utimensat, AT_FDCWD, session.address.sun_path, NULL, 0);
}

bool connection_is_marked_silent(void)
{
    KEEP_ERRNO;
    struct stat status = {0};

    return system_stat(AT_FDCWD, session.address.sun_path, &status) && wire_is_marked_silent(&status);
}

static bool connect_by_path(int socket)
{
    return system_call(SYS_connect, socket, &session.address, sizeof session.address) == 0;
}

/* A blocking connect is fair: the kernel admits the waiting callers in turn, as the daemon makes room in its queue. */
static bool connect_within_a_second(int socket)
{
    struct timeval timeout = {.tv_sec = 1};

    return system_call(SYS_setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
           system_call(SYS_fcntl, socket, F_SETFL, 0) == 0 && connect_by_path(socket);
}

static bool send_through_control_socket(int socket)
{
    return wire_send_message(control_socket.descriptor, "", 1, socket);
}

static bool send_within_a_second(int socket)
{
    connection_wait(control_socket.descriptor, POLLOUT, MS_PER_SECOND);
    return send_through_control_socket(socket);
}

/* Call this after an attempt to reach the daemon has failed. If the reason was a full queue, it keeps trying. */
static bool wait_in_queue(bool (*try_for_a_second)(int socket), int socket)
{
    for (uint64_t waited_ns = 0; errno == EAGAIN || errno == EINTR;) {
        if (queue_is_stuck || connection_is_marked_silent())
            return false;
        if (waited_ns >= (uint64_t)WIRE_SILENCE_MS * NS_PER_MS) {
            KEEP_ERRNO;
            queue_is_stuck = true;
            connection_mark_silent();
            return false;
        }
        uint64_t start_ns = wire_monotonic_ns();
        if (try_for_a_second(socket))
            return true;
        /* A signal makes an attempt shorter, and a frozen container makes it longer. */
        uint64_t attempt_ns = wire_monotonic_ns() - start_ns;
        waited_ns += MIN(attempt_ns, NS_PER_SECOND);
    }
    return false;
}

static int open_through_control_socket(void)
{
    int pair[2] = {-1, -1};
    int on = 1;

    if (system_call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    bool sent = system_call(SYS_setsockopt, pair[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
                (send_through_control_socket(pair[1]) || wait_in_queue(send_within_a_second, pair[1]));
    close_after_failure(pair[1]);
    return sent ? pair[0] : close_after_failure(pair[0]);
}

static int make_socket(void)
{
    return (int)system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int open_by_path(void)
{
    int descriptor = make_socket();

    if (descriptor < 0 || connect_by_path(descriptor) || wait_in_queue(connect_within_a_second, descriptor))
        return descriptor;
    return close_after_failure(descriptor);
}

int connection_open(void)
{
    int descriptor = kept_socket_is_ours(&control_socket) ? open_through_control_socket() : open_by_path();

    if (descriptor >= 0)
        queue_is_stuck = false;
    return descriptor;
}

static pid_t find_listener(int socket)
{
    struct ucred peer = {0};

    system_call(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

/* A missing path proves nothing: the program may have changed its root. */
bool connection_daemon_is_gone(void)
{
    char nothing = 0;

    if (kept_socket_is_ours(&control_socket))
        return system_call(SYS_recvfrom, control_socket.descriptor, &nothing, 1, MSG_DONTWAIT, NULL, NULL) >= 0 ||
               errno != EAGAIN;
    int descriptor = make_socket();
    if (descriptor < 0)
        return false;
    bool is_gone =
        connect_by_path(descriptor) ? daemon_pid && find_listener(descriptor) != daemon_pid : errno == ECONNREFUSED;
    system_close(descriptor);
    return is_gone;
}

bool connection_greet(int socket, enum wire_origin origin, int32_t parent_pid, int memory)
{
    struct wire_hello hello = {
        .magic = WIRE_MAGIC,
        .version = WIRE_VERSION,
        .origin = origin,
        .transport = session.transport,
        .clock = session.clock,
        .rank = session.rank,
        .pid = session.pid,
        .token = session.token,
        .parent_pid = parent_pid,
        .attached = session.attached,
    };

    daemon_pid = kept_socket_is_ours(&control_socket) ? 0 : find_listener(socket);
    /* Under Yama, only an ancestor could otherwise stop and read this process for a leak scan. */
    if (daemon_pid && !session.attached && session.scans_at_exit && origin != WIRE_ORIGIN_RESUME)
        system_call(SYS_prctl, PR_SET_PTRACER, daemon_pid, 0, 0, 0);
    return wire_send_message(socket, &hello, sizeof hello, memory);
}
