#include "process/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/constants.h"
#include "base/text.h"
#include "process/proc.h"

static const char own_descriptors[] = "/proc/self/fd/";

/* Reopens an O_PATH descriptor, and closes it. Opening a device or a FIFO can have effects, so those are refused. */
static int reopen(int handle, const struct credentials *user)
{
    AUTO_CLOSE int located = handle;
    AUTO_FREE char *path = text_format("%s%d", own_descriptors, located);
    struct stat status;

    if (located < 0 || fstat(located, &status) != 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(status.st_mode) || !credentials_assume(user))
        return -1;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    credentials_drop();
    return descriptor;
}

/* Links are followed as the process would follow them, where the kernel can (Linux 5.6). */
static int locate_under(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);

    if (handle >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
        return handle;
    return openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
}

int process_open_under(int root, const char *path, const struct credentials *user)
{
    if (!credentials_assume(user))
        return -1;
    int handle = root >= 0 ? locate_under(root, path) : open(path, O_PATH | O_CLOEXEC);
    credentials_drop();
    return reopen(handle, user);
}

int process_open_path(int32_t pid, const char *path, const struct credentials *user)
{
    if (text_starts_with(path, own_descriptors))
        return reopen(proc_open(pid, O_PATH, "fd/%ld", strtol(path + strlen(own_descriptors), NULL, DECIMAL)), user);
    /* If the process has ended or may not be inspected, the best guess is that it had our root. */
    AUTO_CLOSE int root = proc_open(pid, O_PATH, "root");
    return process_open_under(root, path, user);
}

static int keep_if_mapped(int descriptor, const struct process_mapping *mapping)
{
    struct stat status;

    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && status.st_ino == mapping->inode))
        return descriptor;
    close(descriptor);
    errno = ESTALE;
    return -1;
}

int process_open_mapped_file(int32_t pid, const struct process_mapping *mapping, const struct credentials *user)
{
    int descriptor =
        reopen(proc_open(pid, O_PATH, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end), user);

    if (descriptor < 0)
        descriptor = keep_if_mapped(reopen(proc_open(pid, O_PATH, "exe"), user), mapping);
    return descriptor >= 0 ? descriptor : keep_if_mapped(process_open_path(pid, mapping->path, user), mapping);
}
