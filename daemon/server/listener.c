#include "daemon/server/listener.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "base/constants.h"
#include "base/memory.h"
#include "wire/protocol.h"

/* A process flags a silent daemon by touching the socket's file; see wire_is_marked_silent. This clears the flag. The
 * time stays recent, since old files in /tmp get removed. */
static bool set_time_back(const char *path)
{
    enum { MARGIN_S = 60 }; /* a file system may round times */
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = time(NULL) - MARGIN_S}};

    return utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_marked_silent(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && wire_is_marked_silent(&status);
}

bool listener_clear_silence(const char *path)
{
    return is_marked_silent(path) && set_time_back(path);
}

bool listener_stays_silent(const char *path)
{
    if (!is_marked_silent(path))
        return false;
    usleep(2 * WIRE_HEARTBEAT_MS * US_PER_MS);
    return is_marked_silent(path);
}

bool listener_check_path(const char *path, struct error *error)
{
    size_t limit = sizeof((struct sockaddr_un){0}).sun_path - 1;

    return strlen(path) <= limit ||
           error_set(error, "the socket path %s is longer than %zu bytes; choose a shorter one", path, limit);
}

int listener_open(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int on = 1;

    if (!listener_check_path(path, error))
        return -1;
    memcpy(address.sun_path, path, strlen(path));
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* A forked child speaks on a connection that its parent made, so each hello must carry its own credentials. */
    if (descriptor >= 0 && setsockopt(descriptor, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
        bind(descriptor, (struct sockaddr *)&address, sizeof address) == 0 && set_time_back(path) &&
        listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    error_set(error, "cannot listen at %s: %s", path, strerror(errno));
    cleanup_close(&descriptor);
    return -1;
}

static bool create_under(struct private_socket *socket, const char *parent, struct error *error)
{
    socket->folder = text_format("%s/memtrack.XXXXXX", parent);
    if (mkdtemp(socket->folder)) {
        socket->path = text_format("%s/socket", socket->folder);
        socket->descriptor = listener_open(socket->path, error);
        if (socket->descriptor >= 0)
            return true;
        rmdir(socket->folder);
        free(socket->path);
    } else {
        error_set(error, "cannot make a folder in %s: %s; set TMPDIR to one that you can write", parent,
                  strerror(errno));
    }
    free(socket->folder);
    socket->folder = NULL;
    return false;
}

bool private_socket_create(struct private_socket *socket, struct error *error)
{
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", getenv("XDG_RUNTIME_DIR"), "/dev/shm"};

    /* LD_PRELOAD may have to name a link in the folder, and is split at these characters. */
    for (size_t index = 0; index < ARRAY_LENGTH(parents); index++)
        if (parents[index] && parents[index][0] == '/' && !strpbrk(parents[index], " :") &&
            create_under(socket, parents[index], error))
            return true;
    return false;
}

void private_socket_remove(const struct private_socket *socket)
{
    DIR *folder = socket->folder ? opendir(socket->folder) : NULL;

    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(socket->folder);
}
