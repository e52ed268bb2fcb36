/* Preloaded, it makes every path that holds the text of NETWORK_DISK seem to be on NFS. */
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

int statfs(const char *path, struct statfs *status) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    const char *text = getenv("NETWORK_DISK");
    int result = (int)syscall(SYS_statfs, path, status);

    if (result == 0 && text)
        status->f_type = strstr(path, text) ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
    return result;
}
