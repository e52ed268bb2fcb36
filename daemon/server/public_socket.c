#include "daemon/server/public_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/memory.h"
#include "daemon/server/listener.h"
#include "process/request.h"

enum {
    PRIVATE_FOLDER = 0700,
    PUBLIC_FOLDER = 0755,
    PRIVATE_MASK = 0177,
    PUBLIC_MASK = 0111,
    LOCK_ATTEMPTS = 100,
    LOCK_PAUSE_US = 10000,
};

/* The default folder may be under /tmp, where anybody could have made it first. */
static bool prepare_folder(const char *folder, bool is_default, bool for_all_users, struct error *error)
{
    struct stat status;
    mode_t mask = umask(0);
    bool exists = mkdir(folder, for_all_users ? PUBLIC_FOLDER : PRIVATE_FOLDER) == 0 || errno == EEXIST;

    umask(mask);
    if (!exists || lstat(folder, &status) != 0)
        return error_set(error, "cannot make the folder %s: %s; choose another place with --socket", folder,
                         strerror(errno));
    return !is_default ||
           (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO))) ||
           error_set(error,
                     "%s is not a folder that only you can enter; remove it, or choose another place with --socket",
                     folder);
}

/* Two daemons that start at once must not both find the socket stale. */
static int lock_folder(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (int attempt = 0; attempt < LOCK_ATTEMPTS && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         attempt++)
        usleep(LOCK_PAUSE_US);
    return descriptor;
}

static bool remove_if_stale(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, "%s exists and is not a socket; choose another path with --socket", path);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno != ECONNREFUSED)
        return error_set(
            error,
            "%s is in use by a daemon that is still running; stop that one, or choose another path with --socket",
            path);
    return unlink(path) == 0 ||
           error_set(error, "cannot remove the stale socket %s: %s; choose another path with --socket", path,
                     strerror(errno));
}

bool public_socket_create(struct public_socket *socket, const char *path, bool for_all_users, struct error *error)
{
    *socket = (struct public_socket){.path = path ? text_copy(path) : request_default_socket(), .descriptor = -1};
    AUTO_FREE char *copy = text_copy(socket->path);
    const char *folder = dirname(copy);

    if (!prepare_folder(folder, !path, for_all_users, error))
        return false;
    AUTO_CLOSE int lock = lock_folder(folder);
    mode_t mask = umask(for_all_users ? PUBLIC_MASK : PRIVATE_MASK);
    if (remove_if_stale(socket->path, error))
        socket->descriptor = listener_open(socket->path, error);
    if (socket->descriptor >= 0)
        socket->file = open(socket->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    umask(mask);
    return socket->descriptor >= 0;
}

void public_socket_remove(struct public_socket *socket)
{
    struct stat ours;
    struct stat present;

    if (fstat(socket->file, &ours) == 0 && lstat(socket->path, &present) == 0 && present.st_dev == ours.st_dev &&
        present.st_ino == ours.st_ino)
        unlink(socket->path);
    cleanup_close(&socket->file);
    free(socket->path);
}
