#include "process/proc.h"

#include <fcntl.h>

#include "base/bytes.h"

char *proc_read(int32_t pid, const char *name, size_t *size)
{
    enum { READ_SIZE = 4096 };
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct buffer contents = {0};

    for (ssize_t added = 1; added > 0; contents.count += (size_t)added) {
        VECTOR_RESERVE(&contents, contents.count + READ_SIZE + 1);
        added = descriptor < 0 ? -1 : read(descriptor, contents.items + contents.count, READ_SIZE);
        if (added < 0) {
            buffer_deinit(&contents);
            return NULL;
        }
    }
    contents.items[contents.count] = '\0';
    if (size)
        *size = contents.count;
    return (char *)contents.items;
}

char *proc_thread_name(int32_t pid, int32_t tid)
{
    AUTO_FREE char *file = text_format("task/%d/comm", tid);
    size_t size = 0;
    char *name = proc_read(pid, file, &size);

    if (name && size)
        name[size - 1] = '\0';
    return name;
}
