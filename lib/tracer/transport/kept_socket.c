#include "tracer/transport/kept_socket.h"

#include <sys/resource.h>

#include "tracer/system/libc.h"

enum { HIGH_DESCRIPTOR = 1000, DESCRIPTOR_MARGIN = 8 };

/* Growing the descriptor table of a threaded process waits tens of milliseconds for RCU, so that one stays small. */
static long lowest_number(void)
{
    enum { FIRST_TABLE_SIZE = 64 };
    struct rlimit limit = {0};

    system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    rlim_t ceiling = libc.single_threaded && !*libc.single_threaded ? FIRST_TABLE_SIZE : HIGH_DESCRIPTOR;
    return (long)MIN(limit.rlim_cur, ceiling) - DESCRIPTOR_MARGIN;
}

void kept_socket_remember(struct kept_socket *kept, int socket)
{
    struct stat status = {0};

    system_stat(socket, "", &status);
    *kept = (struct kept_socket){socket, status.st_dev, status.st_ino};
}

void kept_socket_adopt(struct kept_socket *kept, int socket)
{
    int moved = (int)system_call(SYS_fcntl, socket, F_DUPFD_CLOEXEC, lowest_number());

    if (moved >= 0)
        system_close(socket);
    kept_socket_remember(kept, moved >= 0 ? moved : socket);
}

bool kept_socket_is_ours(const struct kept_socket *kept)
{
    struct stat status = {0};

    return kept->descriptor >= 0 && system_stat(kept->descriptor, "", &status) && status.st_dev == kept->device &&
           status.st_ino == kept->inode;
}

bool kept_socket_can_be_checked(const struct kept_socket *kept)
{
    struct stat status = {0};

    return system_stat(kept->descriptor, "", &status) || errno == EBADF;
}

void kept_socket_close(struct kept_socket *kept)
{
    if (kept_socket_is_ours(kept))
        system_close(kept->descriptor);
    kept->descriptor = -1;
}
