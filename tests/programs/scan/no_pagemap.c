/* Preloaded, it hides the files in /proc whose names are words of MISSING_FILES, as gVisor lacks some. */
#include <errno.h>
#include <linux/fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open(const char *path, int flags, unsigned mode);
int open64(const char *path, int flags, unsigned mode) __attribute__((alias("open")));

int open(const char *path, int flags, unsigned mode)
{
    const char *names = getenv("MISSING_FILES");
    const char *name = basename(path);
    const char *found = names && strstr(path, "/proc/") == path ? strstr(names, name) : NULL;

    if (found && (found == names || found[-1] == ' ') && (!found[strlen(name)] || found[strlen(name)] == ' ')) {
        errno = ENOENT;
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
