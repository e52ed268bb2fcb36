#include "inject/remote_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "process/files.h"
#include "wire/clock.h"
#include "wire/injection.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10
#endif

enum { COPY_MODE = 0700, REASON_SIZE = 512 };

/* These are tried for a process without /proc, where dlopen has no path by which to open a memfd. */
static const char *const temporary_folders[] = {"/tmp", "/dev/shm", "/var/tmp", "/run", ".", ""};

static bool sees_same_file(const struct borrowed_thread *thread, const char *path)
{
    AUTO_CLOSE int theirs = process_open_path(thread->target->live_tid, path, NULL);
    struct stat their_status;
    struct stat status;

    return stat(path, &status) == 0 && fstat(theirs, &their_status) == 0 && status.st_dev == their_status.st_dev &&
           status.st_ino == their_status.st_ino;
}

/* Writing past RLIMIT_FSIZE would leave SIGXFSZ pending in the target. */
static bool may_write(struct borrowed_thread *thread, off_t size)
{
    struct rlimit limit = {0};

    return REMOTE_SYSCALL(thread, SYS_prlimit64, 0, RLIMIT_FSIZE, 0, thread->scratch) == 0 &&
           target_read(thread->target, thread->scratch, &limit, sizeof limit) && limit.rlim_cur >= (rlim_t)size;
}

/* Copies the file into the descriptor `copy`, and returns that; on failure, closes it and returns -1. The target does
 * the writing, so the copy is made with its rights and in its view of the file system. */
static int fill_copy(struct borrowed_thread *thread, int copy, const char *path)
{
    AUTO_CLOSE int original = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *piece = memory_resize(NULL, SCRATCH_SIZE, 1);
    struct stat status;
    ssize_t size = -1;

    if (copy < 0)
        return -1;
    bool is_writing = fstat(original, &status) == 0 && may_write(thread, status.st_size);
    while (is_writing) {
        size = read(original, piece, SCRATCH_SIZE);
        is_writing = size > 0 && target_write(thread->target, thread->scratch, piece, (size_t)size) &&
                     REMOTE_SYSCALL(thread, SYS_write, copy, thread->scratch, size) == size;
    }
    if (size == 0)
        return copy;
    borrowed_thread_close(thread);
    return -1;
}

static int copy_to_memory(struct borrowed_thread *thread, const char *path)
{
    uint64_t name = borrowed_thread_put_text(thread, basename(path));
    int copy = REMOTE_OPEN(thread, SYS_memfd_create, name, MFD_CLOEXEC | MFD_EXEC);

    return fill_copy(thread, copy >= 0 ? copy : REMOTE_OPEN(thread, SYS_memfd_create, name, MFD_CLOEXEC), path);
}

int remote_library_open(struct borrowed_thread *thread, const char *path)
{
    int descriptor = -1;

    if (sees_same_file(thread, path))
        descriptor =
            REMOTE_OPEN(thread, SYS_openat, AT_FDCWD, borrowed_thread_put_text(thread, path), O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 ? descriptor : copy_to_memory(thread, path);
}

/* Returns the handle, or 0. Calling dlerror also clears the error, so that the program's own dlerror does not find it.
 * RTLD_GLOBAL lets the program look up memtrack_mark. libc still comes first for the tracer's other exports. */
static uint64_t call_dlopen(struct borrowed_thread *thread, const char *path, char reason[REASON_SIZE])
{
    int64_t handle =
        REMOTE_CALL(thread, thread->functions.dlopen, borrowed_thread_put_text(thread, path), RTLD_NOW | RTLD_GLOBAL);

    if (handle > 0)
        return (uint64_t)handle;
    if (!thread->functions.dlerror) {
        snprintf(reason, REASON_SIZE, "a glibc this old does not say why");
        return 0;
    }
    int64_t text = REMOTE_CALL(thread, thread->functions.dlerror, 0);
    char found[REASON_SIZE] = "";
    if (text > 0 && pread(thread->target->memory, found, sizeof found - 1, text) > 0 &&
        (!*reason || strstr(reason, "cannot open shared object")))
        memcpy(reason, found, sizeof found);
    return 0;
}

/* The loader remembers a library by the path that opened it. The odd "/./" keeps it from returning the tracer when the
 * program later opens a memfd of its own that has the same number. */
static uint64_t load_from_memory(struct borrowed_thread *thread, const char *path, char reason[REASON_SIZE])
{
    int copy = copy_to_memory(thread, path);
    AUTO_FREE char *name = text_format("/proc/thread-self/fd/./%d", copy);
    uint64_t handle = copy < 0 ? 0 : call_dlopen(thread, name, reason);

    borrowed_thread_close(thread);
    return handle;
}

static uint64_t load_from_folder(struct borrowed_thread *thread, const char *path, const char *folder,
                                 char reason[REASON_SIZE])
{
    AUTO_FREE char *name = text_format("%s/libmemtrack-%" PRIx64 ".so", folder, wire_monotonic_ns());
    int copy = REMOTE_OPEN(thread, SYS_openat, AT_FDCWD, borrowed_thread_put_text(thread, name),
                           O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, COPY_MODE);
    uint64_t handle = 0;

    if (copy < 0)
        return 0;
    if (fill_copy(thread, copy, path) >= 0) {
        borrowed_thread_close(thread);
        handle = call_dlopen(thread, name, reason);
    }
    REMOTE_SYSCALL(thread, SYS_unlinkat, AT_FDCWD, borrowed_thread_put_text(thread, name), 0);
    return handle;
}

/* A handle from dlopen is the address of the module's link map. */
static uint64_t find_entry(const struct borrowed_thread *thread, uint64_t handle)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};
    struct link_map entry;

    if (!target_read(thread->target, handle, &entry, sizeof entry) ||
        !code_image_init_memory(&image, byte_reader_of_descriptor(thread->target->memory), entry.l_addr))
        return 0;
    return code_image_find_export(&image, WIRE_ENTRY_NAME);
}

static const char *find_remedy(const char *reason)
{
    if (strstr(reason, "GLIBC_"))
        return "build memtrack against a glibc as old as its own";
    if (strstr(reason, strerror(EMFILE)) || strstr(reason, strerror(ENOMEM)) || strstr(reason, "out of memory") ||
        strstr(reason, "cannot map zero-fill"))
        return "raise its limits";
    if (strstr(reason, "failed to map segment"))
        return "raise its limits, or start it with 'memtrackd run' instead";
    return "start it with 'memtrackd run' instead";
}

uint64_t remote_library_load_tracer(struct borrowed_thread *thread, const char *path, struct error *error)
{
    char reason[REASON_SIZE] = "";
    uint64_t handle = sees_same_file(thread, path) ? call_dlopen(thread, path, reason) : 0;

    if (!handle)
        handle = load_from_memory(thread, path, reason);
    for (size_t index = 0; !handle && index < ARRAY_LENGTH(temporary_folders); index++)
        handle = load_from_folder(thread, path, temporary_folders[index], reason);
    uint64_t entry = handle ? find_entry(thread, handle) : 0;
    if (handle && !entry)
        error_set(error, "%s is not a tracer that can attach; use the one that came with this memtrack", path);
    else if (!handle)
        error_set(error, "it cannot load the tracer (%s); %s", *reason ? reason : "no copy of it could be made",
                  find_remedy(reason));
    return entry;
}
