#include "tracer/connection.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "tracer/kept_socket.h"
#include "tracer/session.h"
#include "wire/message.h"

static struct kept_socket lifeline = {.descriptor = -1};
static pid_t daemon_pid; /* of the one that was greeted; 0 if it is not known */

int connection_make_lifeline(void)
{
    int pair[2];

    connection_cut_lifeline();
    if (system_call(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    kept_socket_adopt(&lifeline, pair[0]);
    return pair[1];
}

void connection_cut_lifeline(void)
{
    kept_socket_close(&lifeline);
}

static int close_after_failure(int descriptor)
{
    KEEP_ERRNO;

    system_close(descriptor);
    return -1;
}

static int open_through_lifeline(void)
{
    int pair[2];
    int on = 1;

    if (system_call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    bool sent = system_call(SYS_setsockopt, pair[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
                wire_send_message(lifeline.descriptor, "", 1, pair[1]);
    close_after_failure(pair[1]);
    return sent ? pair[0] : close_after_failure(pair[0]);
}

int connection_open(void)
{
    if (kept_socket_is_ours(&lifeline))
        return open_through_lifeline();
    int descriptor = (int)system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0 || system_call(SYS_connect, descriptor, &session.address, sizeof session.address) == 0)
        return descriptor;
    return close_after_failure(descriptor);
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

    if (kept_socket_is_ours(&lifeline))
        return system_call(SYS_recvfrom, lifeline.descriptor, &nothing, 1, MSG_DONTWAIT, NULL, NULL) >= 0 ||
               errno != EAGAIN;
    int descriptor = connection_open();
    if (descriptor < 0)
        return errno == ECONNREFUSED;
    bool has_successor = daemon_pid && find_listener(descriptor) != daemon_pid;
    system_close(descriptor);
    return has_successor;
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

    daemon_pid = kept_socket_is_ours(&lifeline) ? 0 : find_listener(socket);
    /* Under Yama, only an ancestor could otherwise hold and read us for a leak scan. */
    if (daemon_pid && !session.attached && session.scans_at_exit && origin != WIRE_ORIGIN_RESUME)
        system_call(SYS_prctl, PR_SET_PTRACER, daemon_pid, 0, 0, 0);
    return wire_send_message(socket, &hello, sizeof hello, memory);
}

bool connection_wait(int socket, short events)
{
    struct pollfd watched = {.fd = socket, .events = events};
    struct timespec slice = {.tv_nsec = WAIT_SLICE_MS * 1000000L};

    return system_call(SYS_ppoll, &watched, 1, &slice, NULL, 0) > 0;
}

static bool transfer(int socket, bool sending, uintptr_t bytes, size_t size)
{
    for (int silence = 0; size && silence < SILENCE_SLICES;) {
        long moved = system_call(sending ? SYS_sendto : SYS_recvfrom, socket, bytes, size,
                                 MSG_DONTWAIT | (sending ? MSG_NOSIGNAL : 0), NULL, NULL);

        if (moved > 0) {
            bytes += (size_t)moved;
            size -= (size_t)moved;
            silence = 0;
        } else if (moved == 0 || errno != EAGAIN) {
            return false;
        } else if (!connection_wait(socket, sending ? POLLOUT : POLLIN)) {
            silence++;
        }
    }
    return size == 0;
}

bool connection_send(int socket, const void *bytes, size_t size)
{
    return transfer(socket, true, (uintptr_t)bytes, size);
}

bool connection_receive(int socket, void *bytes, size_t size)
{
    return transfer(socket, false, (uintptr_t)bytes, size);
}
