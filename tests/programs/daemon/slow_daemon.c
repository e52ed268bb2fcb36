/* Preloaded into a daemon, it makes calls block for as long as a file exists in the current folder:
 *
 *   stall-disk     writes to the recording
 *   stall-readers  opening anything in /proc, on every thread but the event loop
 *
 * It also shortens the queue of connections to what old kernels allow. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLL_US = 10000, SHORT_QUEUE = 16 };

static void wait_while_exists(const char *path)
{
    while (access(path, F_OK) == 0)
        usleep(POLL_US);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
    wait_while_exists("stall-disk");
    return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}

int open(const char *path, int flags, ...)
{
    bool is_event_loop = syscall(SYS_gettid) == getpid();
    va_list arguments;

    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    if (!is_event_loop && strncmp(path, "/proc/", strlen("/proc/")) == 0)
        wait_while_exists("stall-readers");
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int listen(int socket, int length)
{
    return (int)syscall(SYS_listen, socket, length < SHORT_QUEUE ? length : SHORT_QUEUE);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
