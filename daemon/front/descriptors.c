#include "daemon/front/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/memory.h"

void descriptors_let_go(const int *kept, size_t count)
{
    int null = open("/dev/null", O_RDWR);

    for (int stream = STDIN_FILENO; null >= 0 && stream <= STDERR_FILENO; stream++)
        dup2(null, stream);
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        bool keep = descriptor <= STDERR_FILENO || descriptor == dirfd(descriptors);

        for (size_t index = 0; index < count; index++)
            keep |= descriptor == kept[index];
        if (!keep)
            close(descriptor);
    }
    closedir(descriptors);
}
