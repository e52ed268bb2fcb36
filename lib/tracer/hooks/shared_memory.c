#include "tracer/hooks/shared_memory.h"

#include <limits.h>
#include <string.h>

#include "tracer/hooks/event.h"
#include "tracer/system/strings.h"
#include "wire/parse.h"

#define DESCRIPTORS "/proc/thread-self/fd/"

enum { DESCRIPTOR_DIGITS = 10 };

/* Returns the length of the path, which has no NUL, or a number below 1. */
static long read_path(int descriptor, char *path, size_t capacity)
{
    char link[sizeof DESCRIPTORS + DESCRIPTOR_DIGITS];

    *strings_put_number(stpcpy(link, DESCRIPTORS), (uint64_t)descriptor) = '\0';
    return system_call(SYS_readlinkat, AT_FDCWD, link, path, capacity);
}

COLD void shared_memory_record(const struct call *call, const void *address, int descriptor)
{
    KEEP_ERRNO;
    char path[sizeof WIRE_SHM_FOLDER + NAME_MAX] = {0};
    struct stat status;
    long length = descriptor >= 0 ? read_path(descriptor, path, sizeof path - 1) : 0;

    if (length < 1 || !(wire_skip_prefix(path, WIRE_SHM_FOLDER) || wire_skip_prefix(path, WIRE_MEMFD_PREFIX)) ||
        !system_stat(descriptor, "", &status))
        return;
    struct wire_segment segment = {(uintptr_t)address, status.st_dev, status.st_ino, descriptor, !status.st_blocks};
    struct thread *thread = thread_acquire(call);
    if (!thread)
        return;
    record_write_note(thread, WIRE_SEGMENT, &segment, sizeof segment, path, (size_t)length);
    thread_release(thread);
}
