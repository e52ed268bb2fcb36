#include "daemon/cli/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/constants.h"
#include "base/vector.h"

typedef VECTOR(int) descriptor_list;

static descriptor_list of_libraries;

/* Lists the open descriptors, apart from the standard streams. */
static descriptor_list list_descriptors(void)
{
    descriptor_list list = {0};
    DIR *folder = opendir("/proc/self/fd");

    if (!folder)
        return list;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int descriptor = (int)strtol(entry->d_name, NULL, DECIMAL);

        if (descriptor > STDERR_FILENO && descriptor != dirfd(folder))
            *VECTOR_ADD(&list) = descriptor;
    }
    closedir(folder);
    return list;
}

/* A descriptor with FD_CLOEXEC cannot have been inherited, so a library's constructor must have opened it. */
void descriptors_note_libraries(void)
{
    descriptor_list all = list_descriptors();

    VECTOR_EACH (descriptor, &all)
        if (fcntl(*descriptor, F_GETFD) == FD_CLOEXEC)
            *VECTOR_ADD(&of_libraries) = *descriptor;
    VECTOR_FREE(&all);
}

static bool includes(const int *descriptors, size_t count, int descriptor)
{
    for (size_t index = 0; index < count; index++)
        if (descriptors[index] == descriptor)
            return true;
    return false;
}

void descriptors_close_inherited(const int *kept, size_t count)
{
    int null = open("/dev/null", O_RDWR);

    for (int stream = STDIN_FILENO; null >= 0 && stream <= STDERR_FILENO; stream++)
        dup2(null, stream);
    descriptor_list all = list_descriptors();
    VECTOR_EACH (descriptor, &all)
        if (!includes(kept, count, *descriptor) && !includes(of_libraries.items, of_libraries.count, *descriptor))
            close(*descriptor);
    VECTOR_FREE(&all);
}
