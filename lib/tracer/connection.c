#include "tracer/connection.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "tracer/session.h"

int connection_open(void)
{
    int descriptor = (int)syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (descriptor < 0 || syscall(SYS_connect, descriptor, &session.address, sizeof session.address) == 0)
        return descriptor;
    KEEP_ERRNO;
    system_close(descriptor);
    return -1;
}

/* A missing path proves nothing: the program may have changed its root. */
bool connection_daemon_is_gone(void)
{
    int descriptor = connection_open();

    if (descriptor < 0)
        return errno == ECONNREFUSED;
    system_close(descriptor);
    return false;
}

bool connection_greet(int socket, enum wire_origin origin, int32_t parent_pid, int memory)
{
    struct wire_hello hello = {
        .magic = WIRE_MAGIC,
        .version = WIRE_VERSION,
        .origin = origin,
        .transport = session.transport,
        .clock = session.clock,
        .pid = session.pid,
        .token = session.token,
        .parent_pid = parent_pid,
    };
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof memory)];
    } control = {.space = {0}};
    struct iovec part = {&hello, sizeof hello};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (memory >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof memory);
        memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) == sizeof hello;
}

bool connection_wait(int socket, short events)
{
    struct pollfd watched = {.fd = socket, .events = events};
    struct timespec slice = {.tv_nsec = WAIT_SLICE_MS * 1000000L};

    return syscall(SYS_ppoll, &watched, 1, &slice, NULL, 0) > 0;
}

bool connection_send(int socket, const void *bytes, size_t size)
{
    const char *next = bytes;

    for (int silence = 0; size && silence < SILENCE_SLICES;) {
        long sent = syscall(SYS_sendto, socket, next, size, MSG_NOSIGNAL | MSG_DONTWAIT, NULL, 0);

        if (sent > 0) {
            next += sent;
            size -= (size_t)sent;
            silence = 0;
        } else if (errno != EAGAIN) {
            return false;
        } else if (!connection_wait(socket, POLLOUT)) {
            silence++;
        }
    }
    return size == 0;
}
